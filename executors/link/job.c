#include "executors/link/job.h"

#include "support/buffer.h"

#include <stdio.h>
#include <string.h>

void job_keep_tail(void *buffer, bool is_stderr, const char *data, size_t size)
{
    (void)is_stderr;
    buffer_keep_tail(buffer, data, size);
}

void describe_end(char *text, size_t room, int signal, int code)
{
    if (!signal)
        snprintf(text, room, "exited with code %d", code);
    else if (sigabbrev_np(signal))
        snprintf(text, room, "was killed by SIG%s", sigabbrev_np(signal));
    else
        snprintf(text, room, "was killed by signal %d", signal);
}
