#pragma once

#include "support/loop.h"

#include <poll.h>

/* poll(), with a time from clock_now() or NEVER. A signal may end it early. */
static inline void poll_until(struct pollfd *sources, size_t count, int64_t deadline)
{
    int64_t left = deadline == NEVER ? 0 : deadline - clock_now();
    left = left < 0 ? 0 : left;
    struct timespec span = {left / SECOND, left % SECOND};
    ppoll(sources, count, deadline == NEVER ? NULL : &span, NULL);
}
