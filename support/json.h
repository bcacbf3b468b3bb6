/* JSON as Python writes it, which is more than jansson reads. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>
#include <stdbool.h>

/* Parses after a repair. A byte order mark is skipped. Bad UTF-8, lone surrogates and NULs in keys
 * become U+FFFD, and what is nested over 1,000 deep becomes null. Reals, integers past 64 bits, NaN
 * and Infinity are held as marked strings, which json_write turns back into their very digits: read
 * them with json_to_number. `problem` may be NULL. */
json_t *json_read(const char *text, size_t size, json_error_t *problem);

/* With this among jansson's flags, NaN and Infinity are written as Python does, not as null. */
#define JSON_WRITE_NAN ((size_t)1 << 30)
bool json_write(struct buffer *out, const json_t *value, size_t flags);
/* One line. NULL when out of memory. */
char *json_to_text(const json_t *value);

/* A string that is not a marked number. */
bool json_is_text(const json_t *value);
/* Whether `value` is a finite number, marked or not. */
bool json_to_number(const json_t *value, double *number);
/* A number that json_write gives exactly these digits. */
json_t *json_literal(const char *digits);
/* A string from bytes that may not be UTF-8. */
json_t *json_from_bytes(const char *data, size_t size);
/* Appends to an array a string that need not be UTF-8, such as a path, and is never written. */
__attribute__((format(printf, 2, 3))) bool json_add_raw(json_t *array, const char *format, ...);

/* A member that is a string, else `fallback`. */
const char *json_text_or(const json_t *object, const char *key, const char *fallback);
/* The member whose key is the first `size` bytes of `key`; jansson has this only from 2.14. */
json_t *json_member(const json_t *object, const char *key, size_t size);
/* An array to free, of the object's own keys and then NULL. NULL when out of memory. */
const char **json_sorted_keys(json_t *object);
/* Appends a string, or a list of strings joined with nothing, as nbformat stores text. */
void json_join(struct buffer *out, const json_t *text);
