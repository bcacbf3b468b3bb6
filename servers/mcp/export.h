/* Saving a session's notebook in its work directory, where its code may have planted links. */
#pragma once

#include "sessions/sessions.h"

/* `gaps` gets what record_tell_replay_gaps has to say. */
cellkeep_status export_save(struct session *session, const char *path, bool overwrite,
                            struct buffer *gaps, cellkeep_error **error);
