/* Two sockets joined to each other. Nothing here blocks, and no more than a chunk is held for
 * either. */
#pragma once

#include "supervisor/common/protocol.h"

struct pump {
    struct pump_end {
        int fd;
        /* What the socket has yet to take. Bytes may be put here before the first advance. */
        struct buffer unwritten;
        /* Nothing more is written to it, or read from the other. */
        bool is_written;
    } ends[2];
};

struct pump pump_new(int first, int second);
/* Moves a bounded amount each way. False once it is over. */
bool pump_advance(struct pump *pump);
/* The epoll events that one end waits for. With none, it must not be watched at all. */
uint32_t pump_events(const struct pump *pump, int end);
void pump_close(struct pump *pump);
