/* The end of what a block has printed since somebody last looked, as plain text. */
#pragma once

#include "support/buffer.h"
#include "support/escape.h"

struct unseen {
    struct buffer text;
    size_t limit;
    size_t left_out;
    struct escape escape;
    /* After a carriage return, the next text replaces the line, as a progress bar means it to. */
    bool redraws;
};

struct unseen unseen_new(size_t limit);
void unseen_free(struct unseen *unseen);
void unseen_add(struct unseen *unseen, const char *text, size_t size);
/* Appends it, after a line on what did not fit, and starts afresh. */
void unseen_take(struct unseen *unseen, struct buffer *out);
