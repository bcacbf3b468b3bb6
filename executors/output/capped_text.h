/* A result's `output`: the block's text in bounded memory. Past the cap it keeps the head and the
 * tail, and writes the whole to a file. */
#pragma once

#include "executors/output/screen.h"
#include "executors/output/store.h"

#define DIGEST_MAX_ANCHORS 256

/* A display that can still be updated. Its text joins the screen's at the end. */
struct anchor {
    size_t offset;
    char *id;
    struct buffer text;
};

struct digest {
    struct store *store;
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

void digest_init(struct digest *digest, struct store *store, size_t index, size_t cap);
/* Drops all text, and the file. */
void digest_clear(struct digest *digest);
void digest_free(struct digest *digest);

void digest_write(struct digest *digest, bool is_stderr, const char *data, size_t size);
/* Adds plain text on lines of its own. With an `id`, it can be updated. */
void digest_show(struct digest *digest, const char *id, const struct buffer *text);
/* False if no such display can be updated any more. */
bool digest_update(struct digest *digest, const char *id, const struct buffer *text);
/* Takes `text` back if the digest ends with it. */
bool digest_retract(struct digest *digest, const struct buffer *text);
/* Returns whether anything was left out. */
bool digest_finish(struct digest *digest, struct buffer *out);
