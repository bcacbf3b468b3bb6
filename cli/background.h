/* Starting a named session's server as a process of its own. */
#pragma once

#include "sessions/sessions.h"

/* Gives the connection that socket_serve calls the starter's. */
cellkeep_status background_start(const char *name, const struct session_settings *settings, int *fd,
                                 cellkeep_error **error);
