/* The supervisor's program as a file in memory, of which all those on the host share one copy. */
#pragma once

/* Lends a descriptor until the matching release. -1, with errno, on failure. */
int program_acquire(void);
void program_release(void);
