#include "kernel_client/stream_text.h"

#include "support/json_scan.h"

#include <string.h>
#include <unistr.h>

#define LONGEST_CHARACTER 4

bool stream_text_open(struct stream_text *stream, const char *content, size_t size)
{
    const char *at = content, *end = content + size;
    if (!json_scan_take(&at, end, "{\"name\":"))
        return false;
    bool is_stderr = json_scan_take(&at, end, "\"stderr\",");
    if (!(is_stderr || json_scan_take(&at, end, "\"stdout\",")) ||
        !json_scan_take(&at, end, "\"text\":") || !json_scan_take(&at, end, "\""))
        return false;
    const char *quote = json_scan_string_end(at, end);
    if (end - quote != 2 || quote[1] != '}')
        return false;
    *stream = (struct stream_text){is_stderr, at, quote};
    return true;
}

static char *read_escape(struct stream_text *stream, char *out)
{
    long character = json_scan_character(&stream->next, stream->end);
    if (character >= 0)
        return out + u8_uctomb((uint8_t *)out,
                               json_scan_is_surrogate(character) ? 0xFFFD : (ucs4_t)character,
                               LONGEST_CHARACTER);
    static const char letters[] = "nrtbf", controls[] = "\n\r\t\b\f";
    const char *letter = memchr(letters, stream->next[1], sizeof letters - 1);
    *out = *(letter ? &controls[letter - letters] : &stream->next[1]);
    stream->next += 2;
    return out + 1;
}

bool stream_text_read(struct stream_text *stream, struct buffer *slice)
{
    buffer_resize(slice, 0);
    if (stream->next == stream->end)
        return false;
    size_t size = (size_t)(stream->end - stream->next);
    if (size > STREAM_SLICE_SIZE - LONGEST_CHARACTER)
        size = STREAM_SLICE_SIZE - LONGEST_CHARACTER;
    /* Unescaping only shrinks, but the last escape may reach past `stop`. */
    char *out = buffer_reserve(slice, size + LONGEST_CHARACTER);
    if (!out)
        return false;
    for (const char *stop = stream->next + size; stream->next < stop;) {
        const char *escape = memchr(stream->next, '\\', (size_t)(stop - stream->next));
        out = mempcpy(out, stream->next, (size_t)((escape ? escape : stop) - stream->next));
        stream->next = escape ? escape : stop;
        if (escape)
            out = read_escape(stream, out);
    }
    buffer_resize(slice, (size_t)(out - slice->data));
    return true;
}
