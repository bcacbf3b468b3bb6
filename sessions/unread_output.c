#include "sessions/unread_output.h"

#include "support/text.h"

struct unread_output unread_output_new(size_t limit)
{
    /* With room to spare, so that the text is moved once for each `limit` bytes. */
    return (struct unread_output){BUFFER(2 * limit), limit};
}

void unread_output_free(struct unread_output *unread)
{
    buffer_free(&unread->text);
}

static void keep_last(struct unread_output *unread, size_t size)
{
    if (unread->text.size <= size)
        return;
    size_t excess = unread->text.size - size;
    buffer_drop_front(&unread->text, excess);
    unread->left_out += excess;
}

static void append(struct unread_output *unread, const char *text, size_t size)
{
    if (unread->redraws && *text != '\n') {
        const char *kept = buffer_text(&unread->text);
        const char *line_end = memrchr(kept, '\n', unread->text.size);
        buffer_resize(&unread->text, line_end ? (size_t)(line_end + 1 - kept) : 0);
    }
    unread->redraws = false;
    size_t skipped = size > unread->limit ? size - unread->limit : 0;
    unread->left_out += skipped;
    if (unread->text.size + size > unread->text.ceiling)
        keep_last(unread, unread->limit - (size - skipped));
    else if (skipped)
        keep_last(unread, 0);
    buffer_append(&unread->text, text + skipped, size - skipped);
}

void unread_output_add(struct unread_output *unread, const char *text, size_t size)
{
    for (const char *at = text, *end = text + size; at < end;) {
        if (escape_claims(&unread->escape, *at)) {
            at += escape_read(&unread->escape, at, (size_t)(end - at)).size;
        } else if (*at == '\r') {
            unread->redraws = true;
            at++;
        } else {
            const char *start = at;
            while (at < end && *at != '\r' && *at != ESCAPE_BYTE)
                at++;
            append(unread, start, (size_t)(at - start));
        }
    }
}

void unread_output_take(struct unread_output *unread, struct buffer *out)
{
    keep_last(unread, unread->limit);
    const char *text = buffer_text(&unread->text);
    size_t cut = 0;
    while (cut < unread->text.size && text_is_continuation(text[cut]))
        cut++;
    if (unread->left_out)
        buffer_printf(out, "[%zu bytes left out]\n", unread->left_out + cut);
    buffer_append(out, text + cut, unread->text.size - cut);
    unread_output_free(unread);
    unread->left_out = 0;
}
