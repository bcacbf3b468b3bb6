#include "support/text.h"

#include <unistr.h>

const char *text_find_invalid(const char *data, size_t size)
{
    /* libunistring goes byte by byte, and most output is ASCII. */
    uint64_t word;
    size_t ascii = 0;
    while (size - ascii >= sizeof word && memcpy(&word, data + ascii, sizeof word) &&
           !(word & EACH_BYTE(0x80)))
        ascii += sizeof word;
    return size ? (const char *)u8_check((const uint8_t *)data + ascii, size - ascii) : NULL;
}

void text_append_valid(struct buffer *buffer, const char *data, size_t size)
{
    const char *end = data + size;
    for (const char *bad; (bad = text_find_invalid(data, (size_t)(end - data)));) {
        ucs4_t ignored;
        buffer_append(buffer, data, (size_t)(bad - data));
        buffer_add(buffer, REPLACEMENT_CHARACTER);
        data = bad + u8_mbtouc(&ignored, (const uint8_t *)bad, (size_t)(end - bad));
    }
    buffer_append(buffer, data, (size_t)(end - data));
}

char *text_valid_copy(const char *data, size_t size, size_t *valid_size)
{
    struct buffer valid = BUFFER(3 * size);
    text_append_valid(&valid, data, size);
    if (valid_size)
        *valid_size = valid.size;
    return buffer_take(&valid);
}

size_t text_whole_size(const char *data, size_t size)
{
    for (size_t back = 1; back <= 3 && back <= size; back++) {
        unsigned char byte = (unsigned char)data[size - back];
        if (text_is_continuation((char)byte))
            continue;
        size_t promised = byte >= 0xF0 ? 4 : byte >= 0xE0 ? 3 : byte >= 0xC0 ? 2 : 1;
        return promised > back ? size - back : size;
    }
    return size;
}

size_t text_count_characters(const char *data, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += !text_is_continuation(data[i]);
    return count;
}

size_t text_skip_characters(const char *data, size_t size, size_t count)
{
    size_t offset = 0;
    for (; offset < size; offset++)
        if (!text_is_continuation(data[offset]) && count-- == 0)
            break;
    return offset;
}
