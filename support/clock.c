#include "support/clock.h"

#include <time.h>

int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_after(double seconds)
{
    return seconds > 0 ? clock_now() + (int64_t)(seconds * (double)SECOND) : NEVER;
}
