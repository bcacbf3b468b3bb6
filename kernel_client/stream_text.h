/* Reads the text of a stream message in slices, straight from its frame. A flood is nearly all
 * such messages, and jansson would parse them slowly and hold them twice. */
#pragma once

#include "support/buffer.h"

#define STREAM_SLICE_SIZE (128 * KIB)

struct stream_text {
    bool is_stderr;
    const char *next;
    const char *end;
};

/* False unless the content is laid out as {"name": ..., "text": ...}; parse it in full then. */
bool stream_text_open(struct stream_text *stream, const char *content, size_t size);
/* Replaces `slice` with the next bytes, which may end inside a character and need not be UTF-8.
 * False when there are no more. */
bool stream_text_read(struct stream_text *stream, struct buffer *slice);
