/* Strings and UTF-8. */
#pragma once

#include "support/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* For looking at eight bytes at once. */
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* NULL when out of memory. */
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

/* False for NULL. */
static inline bool text_equals(const char *text, const char *other)
{
    return text && other && strcmp(text, other) == 0;
}

static inline bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool text_among(const char *word, const char *words);
/* Fills `text` with `size - 1` random hex digits and a NUL; `size` is odd and at most 65. */
void text_random(char *text, size_t size);

/* Returns the first byte that is not UTF-8, or NULL. */
const char *text_find_invalid(const char *data, size_t size);
/* Appends with U+FFFD in place of what is not UTF-8. */
void text_append_valid(struct buffer *buffer, const char *data, size_t size);
char *text_valid_copy(const char *data, size_t size, size_t *valid_size);
/* How much of `data` is left without a character that is cut short at its end. */
size_t text_whole_size(const char *data, size_t size);
size_t text_count_characters(const char *data, size_t size);
/* The size in bytes of the first `count` characters, or of all if there are fewer. */
size_t text_skip_characters(const char *data, size_t size, size_t count);

static inline bool text_is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}
