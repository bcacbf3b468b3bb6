#include "executors/output/capped_text.h"

#include "support/files.h"
#include "support/text.h"

#include <errno.h>

#define MIN_WINDOW (256 * KIB)
#define MAX_FILE_SIZE (16 * MIB)

void digest_init(struct digest *digest, struct store *store, size_t index, size_t cap)
{
    *digest = (struct digest){.store = store,
                              .index = index,
                              .cap = cap,
                              .screen = SCREEN,
                              .head = BUFFER(cap / 2),
                              .fd = -1};
}

static void drop_anchors(struct digest *digest)
{
    while (digest->anchor_count) {
        struct anchor *anchor = &digest->anchors[--digest->anchor_count];
        free(anchor->id);
        buffer_free(&anchor->text);
    }
}

void digest_free(struct digest *digest)
{
    drop_anchors(digest);
    free(digest->anchors);
    buffer_free(&digest->screen.text);
    buffer_free(&digest->head);
    free(digest->file);
    close_descriptor(&digest->fd);
}

void digest_clear(struct digest *digest)
{
    if (digest->file)
        store_remove(digest->store, digest->file);
    digest_free(digest);
    digest_init(digest, digest->store, digest->index, digest->cap);
}

static void flatten(struct digest *digest)
{
    for (size_t i = digest->anchor_count; i--;) {
        const struct anchor *anchor = &digest->anchors[i];
        screen_splice(&digest->screen, anchor->offset, 0, anchor->text.data, anchor->text.size);
    }
    drop_anchors(digest);
}

/* The file is always the start of the text, with no gap: after one failure it takes no more. */
static void write_file(struct digest *digest, const char *data, size_t size)
{
    if (!digest->evicted)
        digest->fd = store_create(digest->store, digest->index, ".txt", &digest->file);
    bool fits = size <= MAX_FILE_SIZE - digest->filed;
    size = fits ? size : text_whole_size(data, MAX_FILE_SIZE - digest->filed);
    bool written = digest->fd >= 0 && file_write_all(digest->fd, data, size);
    digest->filed += written ? size : 0;
    if (!written && !digest->evicted) {
        digest->failure = errno;
        if (digest->file)
            store_remove(digest->store, digest->file);
    }
    if (!written || !fits)
        close_descriptor(&digest->fd);
}

/* Leaves at most `kept` bytes on the screen, of which there are more. */
static void evict(struct digest *digest, size_t kept)
{
    const char *text = digest->screen.text.data;
    size_t size = digest->screen.text.size - kept;
    while (text_is_continuation(text[size]))
        size++;
    if (!digest->evicted)
        buffer_append(&digest->head, text, text_whole_size(text, digest->head.ceiling));
    write_file(digest, text, size);
    digest->evicted += size;
    screen_splice(&digest->screen, 0, size, NULL, 0);
}

static void keep_bounded(struct digest *digest)
{
    size_t window = digest->cap > MIN_WINDOW ? digest->cap : MIN_WINDOW;
    size_t size = digest->screen.text.size;
    for (size_t i = 0; i < digest->anchor_count; i++)
        size += digest->anchors[i].text.size;
    if (digest->cap && size > 2 * window) {
        flatten(digest);
        evict(digest, window);
    }
}

void digest_write(struct digest *digest, bool is_stderr, const char *data, size_t size)
{
    screen_write(&digest->screen, &digest->escapes[is_stderr], data, size);
    keep_bounded(digest);
}

static void set_lines(struct buffer *lines, const struct buffer *text)
{
    buffer_resize(lines, 0);
    buffer_append(lines, text->data, text->size);
    if (text->size && text->data[text->size - 1] != '\n')
        buffer_add(lines, "\n");
}

void digest_show(struct digest *digest, const char *id, const struct buffer *text)
{
    if (!id && !text->size)
        return;
    if (id && !digest->anchors)
        digest->anchors = calloc(DIGEST_MAX_ANCHORS, sizeof *digest->anchors);
    if (id && digest->anchor_count == DIGEST_MAX_ANCHORS)
        flatten(digest);
    struct screen *screen = &digest->screen;
    screen_seal(screen);
    if (id && digest->anchors) {
        struct anchor *anchor = &digest->anchors[digest->anchor_count++];
        *anchor = (struct anchor){screen->text.size, strdup(id), BUFFER(GIB)};
        set_lines(&anchor->text, text);
    } else {
        buffer_append(&screen->text, text->data, text->size);
        screen_seal(screen);
    }
    keep_bounded(digest);
}

bool digest_update(struct digest *digest, const char *id, const struct buffer *text)
{
    bool found = false;
    for (size_t i = 0; i < digest->anchor_count; i++) {
        if (text_equals(digest->anchors[i].id, id)) {
            set_lines(&digest->anchors[i].text, text);
            keep_bounded(digest);
            found = true;
        }
    }
    return found;
}

bool digest_retract(struct digest *digest, const struct buffer *text)
{
    flatten(digest);
    const struct buffer *shown = &digest->screen.text;
    if (!text->size || text->size > shown->size ||
        memcmp(shown->data + shown->size - text->size, text->data, text->size) != 0)
        return false;
    screen_splice(&digest->screen, shown->size - text->size, text->size, NULL, 0);
    return true;
}

bool digest_finish(struct digest *digest, struct buffer *out)
{
    flatten(digest);
    const struct buffer *tail = &digest->screen.text;
    if (digest->cap && (digest->evicted ? tail->size > digest->cap / 2 : tail->size > digest->cap))
        evict(digest, digest->cap / 2);
    if (digest->evicted) {
        write_file(digest, tail->data, tail->size);
        buffer_append(out, digest->head.data, digest->head.size);
        buffer_printf(out, "\n[cellkeep: %llu bytes left out", digest->evicted - digest->head.size);
        if (digest->filed == digest->evicted + tail->size)
            buffer_printf(out, "; the whole output is in %s", digest->file);
        else if (digest->filed)
            buffer_printf(out, "; the first %zu are in %s", digest->filed, digest->file);
        else
            buffer_printf(out, "; no file has them: %s", strerrordesc_np(digest->failure));
        buffer_add(out, "]\n");
    }
    buffer_append(out, tail->data, tail->size);
    return digest->evicted || tail->failed;
}
