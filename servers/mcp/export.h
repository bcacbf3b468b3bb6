/* Saving a session's notebook in its work directory, where its code may have planted links. */
#pragma once

#include "sessions/sessions.h"

cellkeep_status export_save(struct session *session, const char *path, bool overwrite,
                            cellkeep_error **error);
