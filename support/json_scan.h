/* Finding one's way through JSON text without parsing it. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Moves past spaces, and then past `token` if that comes next. */
static inline bool json_scan_take(const char **at, const char *end, const char *token)
{
    while (*at < end && **at == ' ')
        (*at)++;
    size_t size = strlen(token);
    if ((size_t)(end - *at) < size || memcmp(*at, token, size) != 0)
        return false;
    *at += size;
    return true;
}

/* Reads an object whose values are all null or strings of printable ASCII without escapes; false
 * for any other text. Points `value` at the string under `key`, or sets it to NULL. */
bool json_scan_flat_object(const char *at, const char *end, const char *key, const char **value,
                           size_t *size);
/* Returns the closing quote of the string whose content begins at `start`, or `end`. */
const char *json_scan_string_end(const char *start, const char *end);
/* Reads a \uXXXX, or two that make a pair, and moves past. -1 if there is none at `*at`. */
long json_scan_character(const char **at, const char *end);

static inline bool json_scan_is_surrogate(long character)
{
    return character >= 0xD800 && character <= 0xDFFF;
}
