/* A descriptor with which any thread wakes the one that polls it. It is readable from a ring until
 * it is cleared, so clear it before looking for work. */
#pragma once

#include <sys/eventfd.h>

/* -1, with errno, on failure. */
static inline int bell_new(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static inline void bell_ring(int bell)
{
    eventfd_write(bell, 1);
}

static inline void bell_clear(int bell)
{
    eventfd_read(bell, &(eventfd_t){0});
}
