/* The program that builds a sandbox. */
#pragma once

#include "executors/places/sandbox/layout.h"

/* Starts a supervisor in a sandbox, on the socket `stream`. What goes wrong is written to `log`. */
cellkeep_status bubblewrap_start(struct place *place, struct layout *layout, int stream, int log,
                                 cellkeep_error **error);
/* Says how to mend what it wrote before it ended. */
cellkeep_status bubblewrap_explain(const char *log, cellkeep_error **error);
