/* The server of `cellkeep watch`: the page alone, on loopback, for the sessions that have sockets.
 */
#pragma once

#include "support/error.h"

/* Calls `on_ready` with the page's address, token and all, and serves until `stop_fd` is readable.
 * Port 0 is any. */
cellkeep_status watch_serve_locally(unsigned port, void (*on_ready)(const char *url, void *data),
                                    void *data, int stop_fd, cellkeep_error **error);
