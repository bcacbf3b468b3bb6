/* Serves a named session on its socket, and the sessions forked from it on theirs. */
#pragma once

#include "support/error.h"

/* Returns when they have all ended; `stop_fd` ends them by becoming readable. Takes over
 * `starter_fd`, a connection whose first request must be "start". If that connection ends before
 * the start has succeeded, so does the session. `idle_timeout` is in seconds; 0 is none. */
void socket_serve(const char *name, const cellkeep_options *options, double idle_timeout,
                  int starter_fd, int stop_fd);
