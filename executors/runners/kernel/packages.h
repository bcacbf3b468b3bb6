/* Bringing the library's own Python to a kernel, which has no files of it. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

/* Appends a Python expression for the bytes of `text`, none of which can be taken for code. */
void packages_add_bytes(struct buffer *code, const char *text);
void packages_add_data(struct buffer *code, const char *data, size_t size);
/* Sets the source of each file of an embedded top-level package, by its path, in `sources`. */
void packages_collect(json_t *sources, const char *package);
/* Appends a line after which that package can be imported. Nothing is compiled before then. */
void packages_add_offer(struct buffer *code, const char *package);
