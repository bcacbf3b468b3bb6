/* A result's `outputs`: nbformat objects, within a budget. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

struct outputs {
    size_t limit;
    json_t *list;
    /* For each in the list, its display id or null. */
    json_t *ids;
    /* The latest {data, metadata} for each display id, of this block or an earlier one. */
    json_t *latest;
    /* The stream that the list ends with, until something else comes. */
    struct buffer stream;
    bool stream_is_stderr;
    size_t stream_bytes;
    size_t other_bytes;
    bool truncated;
};

/* Zero is no limit. Printed text gets an eighth of it, so that a flood leaves room for a plot. */
void outputs_init(struct outputs *outputs, size_t limit);
void outputs_clear(struct outputs *outputs);
void outputs_free(struct outputs *outputs);

void outputs_write(struct outputs *outputs, bool is_stderr, const char *data, size_t size);
/* `id` may be NULL. */
void outputs_add(struct outputs *outputs, json_t *output, const char *id);
void outputs_update(struct outputs *outputs, json_t *output, const char *id);
/* Sets "outputs", "display_ids" and "displays". */
void outputs_finish(struct outputs *outputs, json_t *result);
