/* A growable run of bytes with a ceiling, always followed by a NUL. */
#pragma once

#include "support/cleanup.h"

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    size_t ceiling;
    /* Some change was left out, for the ceiling or for lack of memory. Stays set. */
    bool failed;
};

#define BUFFER(limit) ((struct buffer){.ceiling = (limit)})
#define AUTO_BUFFER CLEANUP(buffer_free) struct buffer
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* Makes room for `extra` bytes past the end, and returns where they go. */
char *buffer_reserve(struct buffer *buffer, size_t extra);
/* Cuts the buffer short, or takes in bytes written to reserved room. */
void buffer_resize(struct buffer *buffer, size_t size);
/* Replaces `removed` bytes at `offset`. */
bool buffer_splice(struct buffer *buffer, size_t offset, size_t removed, const void *data,
                   size_t size);
bool buffer_append(struct buffer *buffer, const void *data, size_t size);
bool buffer_add(struct buffer *buffer, const char *text);
__attribute__((format(printf, 2, 3))) bool buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
/* Appends, and forgets the oldest bytes to stay under the ceiling. */
void buffer_keep_tail(struct buffer *buffer, const char *data, size_t size);
void buffer_drop_front(struct buffer *buffer, size_t size);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Hands over the text and empties the buffer. NULL if it had failed. */
char *buffer_take(struct buffer *buffer);
/* Leaves it empty and usable. */
void buffer_free(struct buffer *buffer);
