/* The supervisor's program as a file with no name, of which all those on the host share one copy.
 * It is in memory, unless the machine forbids running programs from there. */
#pragma once

#include "support/error.h"

/* Lends a descriptor until the matching release. -1 on failure. */
int program_acquire(cellkeep_error **error);
void program_release(void);
/* A descriptor of its own for any embedded program. -1 on failure. */
int program_open(const char *name, cellkeep_error **error);
