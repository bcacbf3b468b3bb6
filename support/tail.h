/* The latest bytes of a flow that nobody may be reading, and a count of those before them. */
#pragma once

#include "support/buffer.h"

struct tail {
    struct buffer bytes;
    size_t dropped;
};

#define TAIL(ceiling) ((struct tail){.bytes = BUFFER(ceiling)})

static inline void tail_add(struct tail *tail, const char *data, size_t size)
{
    size_t total = tail->bytes.size + size;
    buffer_keep_tail(&tail->bytes, data, size);
    tail->dropped += total - tail->bytes.size;
}

static inline void tail_clear(struct tail *tail)
{
    buffer_free(&tail->bytes);
    tail->dropped = 0;
}
