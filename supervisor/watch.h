/* The supervisor's event loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The first member of whatever waits for a descriptor. */
struct watch {
    void (*on_ready)(struct watch *watch);
    uint32_t events;
};

bool watch_open(void);
/* Sets the epoll events wanted. Zero forgets the descriptor, which must come before closing it. */
bool watch_set(struct watch *watch, int fd, uint32_t events);
/* Serves one descriptor at most. -1 waits for ever. */
void watch_wait(int milliseconds);
