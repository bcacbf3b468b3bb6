/* Turning a paused copy into another program. */
#pragma once

#include <stddef.h>

/* Carries out ORDER_EXEC. Returns only on failure, with a negated errno. */
long executing_run(int file, size_t argument_count);
/* Unmaps what that has left behind in this process, if the copy had only borrowed its memory. */
void executing_tidy_up(void);
