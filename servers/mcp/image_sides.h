/* An image's size in pixels, from its header alone. */
#pragma once

#include <stddef.h>

/* Each gives the longer side of an image that has its format's signature, or 0 if it cannot tell.
 */
size_t png_longer_side(const unsigned char *data, size_t size);
size_t jpeg_longer_side(const unsigned char *data, size_t size);
size_t gif_longer_side(const unsigned char *data, size_t size);
size_t webp_longer_side(const unsigned char *data, size_t size);
