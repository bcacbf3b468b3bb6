/* Serves a named session on its socket, and the sessions forked from it on theirs. */
#pragma once

#include "sessions/sessions.h"

/* What this server needs of its sessions. */
struct session_settings socket_session_settings(const cellkeep_options *options);

/* Returns when they have all ended; `stop_fd` ends them by becoming readable. Takes over
 * `starter_fd`, a connection whose first request must be "start". If that connection ends before
 * the start has succeeded, so does the session. */
void socket_serve(const char *name, const struct session_settings *settings, int starter_fd,
                  int stop_fd);
