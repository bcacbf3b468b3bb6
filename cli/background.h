/* Starting a named session's server as a process of its own. */
#pragma once

#include "support/error.h"

/* Gives the connection that socket_serve calls the starter's. */
cellkeep_status background_start(const char *name, const cellkeep_options *options,
                                 double idle_timeout, int *fd, cellkeep_error **error);
