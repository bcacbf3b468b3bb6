/* The stream of an attached container: frames of a type byte, three zeros, a big-endian length and
 * that many bytes. */
#pragma once

#include "support/buffer.h"

#include <stdint.h>

struct multiplex {
    unsigned char header[8];
    size_t header_size;
    uint32_t remaining;
    /* Keeps the end of all that is not stdout: the container's stderr and the engine's errors. */
    struct buffer *complaints;
};

/* Whether the next byte is stdout's. */
bool multiplex_is_at_output(const struct multiplex *multiplex);
/* Leaves only stdout's bytes in `data`, which may be cut anywhere, and returns their count. */
size_t multiplex_unwrap(void *multiplex, char *data, size_t size);
