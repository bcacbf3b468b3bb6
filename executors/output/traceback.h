/* Tracebacks as text for a model. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

/* Renders nbformat's list of entries. When short, it keeps the user's frames and one line of the
 * last frame of a library. */
void traceback_render(struct buffer *out, const json_t *entries, bool shorten);
/* Reads the traceback with which Python's stderr ends, as {ename, evalue, traceback}, and sets
 * `start` to where it begins. NULL if there is none. */
json_t *traceback_parse(const char *text, const char **start);
/* Given stderr piece by piece, keeps what fits of it from the last frame on. That has the name of
 * an exception whose message is too long for any tail. */
void traceback_keep_last_frame(struct buffer *kept, const char *data, size_t size);
