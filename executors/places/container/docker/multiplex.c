#include "executors/places/container/docker/multiplex.h"

#include <arpa/inet.h>
#include <string.h>

#define STREAM_STDOUT 1

bool multiplex_is_at_output(const struct multiplex *multiplex)
{
    return multiplex->remaining && multiplex->header[0] == STREAM_STDOUT;
}

size_t multiplex_unwrap(void *multiplex, char *data, size_t size)
{
    struct multiplex *self = multiplex;
    size_t kept = 0;
    for (size_t at = 0; at < size;) {
        if (!self->remaining) {
            self->header[self->header_size++] = (unsigned char)data[at++];
            if (self->header_size == sizeof self->header) {
                memcpy(&self->remaining, self->header + 4, sizeof self->remaining);
                self->remaining = ntohl(self->remaining);
                self->header_size = 0;
            }
            continue;
        }
        size_t part = size - at < self->remaining ? size - at : self->remaining;
        if (self->header[0] == STREAM_STDOUT) {
            memmove(data + kept, data + at, part);
            kept += part;
        } else {
            buffer_keep_tail(self->complaints, data + at, part);
        }
        at += part;
        self->remaining -= (uint32_t)part;
    }
    return kept;
}
