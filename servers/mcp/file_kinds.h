/* Words for a file that is not UTF-8 text, which as base64 would cost a model much and tell it
 * nothing. */
#pragma once

#include "support/buffer.h"

/* `bytes` are those of the file from `offset` on. */
void file_kinds_describe(struct buffer *out, const struct buffer *bytes, size_t offset);
