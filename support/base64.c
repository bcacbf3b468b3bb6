#include "support/base64.h"

#include <sodium.h>

#define VARIANT sodium_base64_VARIANT_ORIGINAL

json_t *base64_encode(const void *data, size_t size)
{
    size_t room = sodium_base64_encoded_len(size, VARIANT);
    AUTO_FREE char *text = malloc(room);
    return text ? json_string_nocheck(sodium_bin2base64(text, room, data, size, VARIANT)) : NULL;
}

bool base64_decode(struct buffer *out, const char *text, size_t size)
{
    size_t most = size / 4 * 3, decoded;
    unsigned char *room = (unsigned char *)buffer_reserve(out, most);
    if (!room)
        return false;
    bool is_read = sodium_base642bin(room, most, text, size, " \r\n", &decoded, NULL, VARIANT) == 0;
    buffer_resize(out, out->size + (is_read ? decoded : 0));
    return is_read;
}
