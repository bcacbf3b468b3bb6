#include "servers/mcp/image_sides.h"

#include <stdbool.h>
#include <string.h>

#define WEBP_SIDE_MASK 0x3FFF

static size_t big_endian(const unsigned char *at, size_t size)
{
    size_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | at[i];
    return number;
}

static size_t little_endian(const unsigned char *at, size_t size)
{
    size_t number = 0;
    while (size--)
        number = number << 8 | at[size];
    return number;
}

static size_t longer(size_t width, size_t height)
{
    return width > height ? width : height;
}

size_t png_longer_side(const unsigned char *data, size_t size)
{
    if (size < 24 || memcmp(data + 12, "IHDR", 4) != 0)
        return 0;
    return longer(big_endian(data + 16, 4), big_endian(data + 20, 4));
}

/* The three others in this range are tables. */
static bool starts_frame(unsigned char marker)
{
    return marker >= 0xC0 && marker <= 0xCF && marker != 0xC4 && marker != 0xC8 && marker != 0xCC;
}

size_t jpeg_longer_side(const unsigned char *data, size_t size)
{
    for (size_t at = 2; at + 9 <= size && data[at] == 0xFF;) {
        if (starts_frame(data[at + 1]))
            return longer(big_endian(data + at + 7, 2), big_endian(data + at + 5, 2));
        bool is_padding = data[at + 1] == 0xFF;
        at += is_padding ? 1 : 2 + big_endian(data + at + 2, 2);
    }
    return 0;
}

size_t gif_longer_side(const unsigned char *data, size_t size)
{
    return size < 10 ? 0 : longer(little_endian(data + 6, 2), little_endian(data + 8, 2));
}

size_t webp_longer_side(const unsigned char *data, size_t size)
{
    if (size < 30)
        return 0;
    if (memcmp(data + 12, "VP8X", 4) == 0)
        return 1 + longer(little_endian(data + 24, 3), little_endian(data + 27, 3));
    if (memcmp(data + 12, "VP8L", 4) == 0) {
        size_t bits = little_endian(data + 21, 4);
        return 1 + longer(bits & WEBP_SIDE_MASK, bits >> 14 & WEBP_SIDE_MASK);
    }
    if (memcmp(data + 12, "VP8 ", 4) == 0)
        return longer(little_endian(data + 26, 2) & WEBP_SIDE_MASK,
                      little_endian(data + 28, 2) & WEBP_SIDE_MASK);
    return 0;
}
