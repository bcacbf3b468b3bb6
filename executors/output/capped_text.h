/* A result's `output`: the block's text in bounded memory. Past the cap it keeps the head and the
 * tail, and writes the whole to a file. */
#pragma once

#include "executors/output/output_dir.h"
#include "executors/output/screen.h"

#define CAPPED_TEXT_MAX_ANCHORS 256

/* A display that can still be updated. Its text joins the screen's at the end. */
struct anchor {
    size_t offset;
    char *id;
    struct buffer text;
};

struct capped_text {
    struct output_dir *folder;
    size_t index;
    /* Zero for none. */
    size_t cap;
    struct screen screen;
    struct escape escapes[2];
    struct anchor *anchors;
    size_t anchor_count;

    /* Text that has left the screen, of which `head` is the start. */
    unsigned long long evicted;
    struct buffer head;
    char *file;
    int fd;
    size_t filed;
    /* The errno for which there is no file. */
    int failure;
};

void capped_text_init(struct capped_text *capped, struct output_dir *folder, size_t index,
                      size_t cap);
/* Drops all text, and the file. */
void capped_text_clear(struct capped_text *capped);
void capped_text_free(struct capped_text *capped);

void capped_text_write(struct capped_text *capped, bool is_stderr, const char *data, size_t size);
/* Adds plain text on lines of its own. With an `id`, it can be updated. */
void capped_text_show(struct capped_text *capped, const char *id, const struct buffer *text);
/* False if no such display can be updated any more. */
bool capped_text_update(struct capped_text *capped, const char *id, const struct buffer *text);
/* Takes `text` back if the text ends with it. */
bool capped_text_retract(struct capped_text *capped, const struct buffer *text);
/* Returns whether anything was left out. */
bool capped_text_finish(struct capped_text *capped, struct buffer *out);
