#include "executors/output/capped_text.h"

#include "support/files.h"
#include "support/text.h"

#include <errno.h>

#define MIN_WINDOW (256 * KIB)
#define MAX_FILE_SIZE (16 * MIB)

void capped_text_init(struct capped_text *capped, struct output_dir *folder, size_t index,
                      size_t cap)
{
    *capped = (struct capped_text){.folder = folder,
                                   .index = index,
                                   .cap = cap,
                                   .screen = SCREEN,
                                   .head = BUFFER(cap / 2),
                                   .fd = -1};
}

static void drop_anchors(struct capped_text *capped)
{
    while (capped->anchor_count) {
        struct anchor *anchor = &capped->anchors[--capped->anchor_count];
        free(anchor->id);
        buffer_free(&anchor->text);
    }
}

void capped_text_free(struct capped_text *capped)
{
    drop_anchors(capped);
    free(capped->anchors);
    buffer_free(&capped->screen.text);
    buffer_free(&capped->head);
    free(capped->file);
    close_descriptor(&capped->fd);
}

void capped_text_clear(struct capped_text *capped)
{
    if (capped->file)
        output_dir_remove(capped->folder, capped->file);
    capped_text_free(capped);
    capped_text_init(capped, capped->folder, capped->index, capped->cap);
}

static void flatten(struct capped_text *capped)
{
    for (size_t i = capped->anchor_count; i--;) {
        const struct anchor *anchor = &capped->anchors[i];
        screen_splice(&capped->screen, anchor->offset, 0, anchor->text.data, anchor->text.size);
    }
    drop_anchors(capped);
}

/* The file is always the start of the text, with no gap: after one failure it takes no more. */
static void write_file(struct capped_text *capped, const char *data, size_t size)
{
    if (!capped->evicted)
        capped->fd = output_dir_create(capped->folder, capped->index, ".txt", &capped->file);
    bool fits = size <= MAX_FILE_SIZE - capped->filed;
    size = fits ? size : text_whole_size(data, MAX_FILE_SIZE - capped->filed);
    bool written = capped->fd >= 0 && file_write_all(capped->fd, data, size);
    capped->filed += written ? size : 0;
    if (!written && !capped->evicted) {
        capped->failure = errno;
        if (capped->file)
            output_dir_remove(capped->folder, capped->file);
    }
    if (!written || !fits)
        close_descriptor(&capped->fd);
}

/* Leaves at most `kept` bytes on the screen, of which there are more. */
static void evict(struct capped_text *capped, size_t kept)
{
    const char *text = capped->screen.text.data;
    size_t size = capped->screen.text.size - kept;
    while (text_is_continuation(text[size]))
        size++;
    if (!capped->evicted)
        buffer_append(&capped->head, text, text_whole_size(text, capped->head.ceiling));
    write_file(capped, text, size);
    capped->evicted += size;
    screen_splice(&capped->screen, 0, size, NULL, 0);
}

static void keep_bounded(struct capped_text *capped)
{
    size_t window = capped->cap > MIN_WINDOW ? capped->cap : MIN_WINDOW;
    size_t size = capped->screen.text.size;
    for (size_t i = 0; i < capped->anchor_count; i++)
        size += capped->anchors[i].text.size;
    if (capped->cap && size > 2 * window) {
        flatten(capped);
        evict(capped, window);
    }
}

void capped_text_write(struct capped_text *capped, bool is_stderr, const char *data, size_t size)
{
    screen_write(&capped->screen, &capped->escapes[is_stderr], data, size);
    keep_bounded(capped);
}

static void set_lines(struct buffer *lines, const struct buffer *text)
{
    buffer_resize(lines, 0);
    buffer_append(lines, text->data, text->size);
    if (text->size && text->data[text->size - 1] != '\n')
        buffer_add(lines, "\n");
}

void capped_text_show(struct capped_text *capped, const char *id, const struct buffer *text)
{
    if (!id && !text->size)
        return;
    if (id && !capped->anchors)
        capped->anchors = calloc(CAPPED_TEXT_MAX_ANCHORS, sizeof *capped->anchors);
    if (id && capped->anchor_count == CAPPED_TEXT_MAX_ANCHORS)
        flatten(capped);
    struct screen *screen = &capped->screen;
    screen_seal(screen);
    if (id && capped->anchors) {
        struct anchor *anchor = &capped->anchors[capped->anchor_count++];
        *anchor = (struct anchor){screen->text.size, strdup(id), BUFFER(GIB)};
        set_lines(&anchor->text, text);
    } else {
        buffer_append(&screen->text, text->data, text->size);
        screen_seal(screen);
    }
    keep_bounded(capped);
}

bool capped_text_update(struct capped_text *capped, const char *id, const struct buffer *text)
{
    bool found = false;
    for (size_t i = 0; i < capped->anchor_count; i++) {
        if (text_equals(capped->anchors[i].id, id)) {
            set_lines(&capped->anchors[i].text, text);
            keep_bounded(capped);
            found = true;
        }
    }
    return found;
}

bool capped_text_retract(struct capped_text *capped, const struct buffer *text)
{
    flatten(capped);
    const struct buffer *shown = &capped->screen.text;
    if (!text->size || text->size > shown->size ||
        memcmp(shown->data + shown->size - text->size, text->data, text->size) != 0)
        return false;
    screen_splice(&capped->screen, shown->size - text->size, text->size, NULL, 0);
    return true;
}

bool capped_text_finish(struct capped_text *capped, struct buffer *out)
{
    flatten(capped);
    const struct buffer *tail = &capped->screen.text;
    if (capped->cap && (capped->evicted ? tail->size > capped->cap / 2 : tail->size > capped->cap))
        evict(capped, capped->cap / 2);
    if (capped->evicted) {
        write_file(capped, tail->data, tail->size);
        buffer_append(out, capped->head.data, capped->head.size);
        buffer_printf(out, "\n[%llu bytes left out", capped->evicted - capped->head.size);
        if (capped->filed == capped->evicted + tail->size)
            buffer_printf(out, "; the whole output is in %s", capped->file);
        else if (capped->filed)
            buffer_printf(out, "; the first %zu are in %s", capped->filed, capped->file);
        else
            buffer_printf(out, "; no file has them: %s", strerrordesc_np(capped->failure));
        buffer_add(out, "]\n");
    }
    buffer_append(out, tail->data, tail->size);
    return capped->evicted || tail->failed;
}
