/* Two sockets joined to each other. Nothing here blocks, and no more than a chunk is held for
 * either. */
#pragma once

#include "stream/protocol.h"

/* For a socket whose bytes are wrapped, as by TLS. Both are as for one that does not block. */
struct pump_way {
    ssize_t (*send)(struct pump_way *way, const char *data, size_t size);
    ssize_t (*receive)(struct pump_way *way, char *data, size_t size);
};

struct pump {
    struct pump_end {
        int fd;
        /* What the socket has yet to take. Bytes may be put here before the first advance. */
        struct buffer unwritten;
        /* Nothing more is written to it, or read from the other. */
        bool is_written;
        /* May be NULL. */
        struct pump_way *way;
    } ends[2];
};

struct pump pump_new(int first, int second);
/* Moves a bounded amount each way. False once it is over. */
bool pump_advance(struct pump *pump);
/* The epoll events that one end waits for. With none, it must not be watched at all. */
uint32_t pump_events(const struct pump *pump, int end);
/* Leaves the sockets open. */
void pump_free(struct pump *pump);
