/* Base64 with padding, in its usual alphabet. */
#pragma once

#include "support/json.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

/* A string of one line. NULL when out of memory. */
json_t *base64_encode(const void *data, size_t size);
/* Appends the bytes, and passes over spaces and line ends. False if it is not base64, or if the
 * buffer has failed: it needs room for 3/4 of `size`. */
bool base64_decode(struct buffer *out, const char *text, size_t size);
