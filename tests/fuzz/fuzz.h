/* What the fuzz targets share. */
#pragma once

#include "support/json.h"
#include "support/text.h"

#include <stdint.h>
#include <stdio.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);              \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Each target defines this. No NUL follows the data. */
void fuzz(const char *data, size_t size);

/* Takes the next record off an input that has several, which byte 1 separates. */
static inline size_t take_record(const char **data, const char *end, const char **record)
{
    const char *separator = memchr(*data, 1, (size_t)(end - *data));
    *record = *data;
    *data = separator ? separator + 1 : end;
    return (size_t)((separator ? separator : end) - *record);
}

/* How much of the rest goes into the next piece of an input that is cut up. */
static inline size_t piece_size(const char *rest, size_t size)
{
    size_t piece = 1 + (unsigned char)*rest % 7;
    return piece < size ? piece : size;
}

/* Likewise, between characters. */
static inline size_t piece_of_text(const char *rest, size_t size)
{
    return text_skip_characters(rest, size, piece_size(rest, size));
}

/* Lets a short input reach the limits that only a long one would. */
static inline void add_filler(struct buffer *buffer, size_t size)
{
    char *room = buffer_reserve(buffer, size);
    REQUIRE(room);
    memset(room, 'x', size);
    buffer_resize(buffer, buffer->size + size);
}

static inline bool same_bytes(const struct buffer *one, const struct buffer *other)
{
    return one->size == other->size && memcmp(buffer_text(one), buffer_text(other), one->size) == 0;
}

/* `play` feeds a parser, in pieces if `cut`, and logs what comes of it. */
static inline void require_same_when_cut(void (*play)(struct buffer *log, const char *data,
                                                      size_t size, bool cut),
                                         const char *data, size_t size)
{
    AUTO_BUFFER whole = BUFFER(GIB);
    AUTO_BUFFER pieces = BUFFER(GIB);
    play(&whole, data, size, false);
    play(&pieces, data, size, true);
    REQUIRE(same_bytes(&whole, &pieces));
}

/* UTF-8 that a terminal would show as it stands. */
static inline bool is_plain_text(const char *text, size_t size)
{
    return !text_find_invalid(text, size) && !memchr(text, '\033', size) &&
           !memchr(text, '\r', size) && !memchr(text, '\b', size);
}

/* By jansson alone, with no repair. */
static inline json_t *strict_json(const char *text, size_t size)
{
    return json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
}
