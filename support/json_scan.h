/* Finding one's way through the strings of JSON text. */
#pragma once

#include <stdbool.h>

/* Returns the closing quote of the string whose content begins at `start`, or `end`. */
const char *json_scan_string_end(const char *start, const char *end);
/* Reads a \uXXXX, or two that make a pair, and moves past. -1 if there is none at `*at`. */
long json_scan_character(const char **at, const char *end);

static inline bool json_scan_is_surrogate(long character)
{
    return character >= 0xD800 && character <= 0xDFFF;
}
