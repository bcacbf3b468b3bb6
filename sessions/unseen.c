#include "sessions/unseen.h"

#include "support/text.h"

struct unseen unseen_new(size_t limit)
{
    /* With room to spare, so that the text is moved once for each `limit` bytes. */
    return (struct unseen){BUFFER(2 * limit), limit};
}

void unseen_free(struct unseen *unseen)
{
    buffer_free(&unseen->text);
}

static void keep_last(struct unseen *unseen, size_t size)
{
    if (unseen->text.size <= size)
        return;
    size_t excess = unseen->text.size - size;
    buffer_drop_front(&unseen->text, excess);
    unseen->left_out += excess;
}

static void append(struct unseen *unseen, const char *text, size_t size)
{
    if (unseen->redraws && *text != '\n') {
        const char *kept = buffer_text(&unseen->text);
        const char *line_end = memrchr(kept, '\n', unseen->text.size);
        buffer_resize(&unseen->text, line_end ? (size_t)(line_end + 1 - kept) : 0);
    }
    unseen->redraws = false;
    size_t skipped = size > unseen->limit ? size - unseen->limit : 0;
    unseen->left_out += skipped;
    if (unseen->text.size + size > unseen->text.ceiling)
        keep_last(unseen, unseen->limit - (size - skipped));
    else if (skipped)
        keep_last(unseen, 0);
    buffer_append(&unseen->text, text + skipped, size - skipped);
}

void unseen_add(struct unseen *unseen, const char *text, size_t size)
{
    for (const char *at = text, *end = text + size; at < end;) {
        if (escape_claims(&unseen->escape, *at)) {
            at += escape_read(&unseen->escape, at, (size_t)(end - at)).size;
        } else if (*at == '\r') {
            unseen->redraws = true;
            at++;
        } else {
            const char *start = at;
            while (at < end && *at != '\r' && *at != ESCAPE_BYTE)
                at++;
            append(unseen, start, (size_t)(at - start));
        }
    }
}

void unseen_take(struct unseen *unseen, struct buffer *out)
{
    keep_last(unseen, unseen->limit);
    const char *text = buffer_text(&unseen->text);
    size_t cut = 0;
    while (cut < unseen->text.size && text_is_continuation(text[cut]))
        cut++;
    if (unseen->left_out)
        buffer_printf(out, "[%zu bytes left out]\n", unseen->left_out + cut);
    buffer_append(out, text + cut, unseen->text.size - cut);
    unseen_free(unseen);
    unseen->left_out = 0;
}
