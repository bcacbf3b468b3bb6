/* The end of what a block has printed since somebody last looked, as plain text. */
#pragma once

#include "support/buffer.h"
#include "support/escape.h"

struct unread_output {
    struct buffer text;
    size_t limit;
    size_t left_out;
    struct escape escape;
    /* After a carriage return, the next text replaces the line, as a progress bar means it to. */
    bool redraws;
};

struct unread_output unread_output_new(size_t limit);
void unread_output_free(struct unread_output *unread);
void unread_output_add(struct unread_output *unread, const char *text, size_t size);
/* Appends it, after a line on what did not fit, and starts afresh. */
void unread_output_take(struct unread_output *unread, struct buffer *out);
