/* Cuts the client's bytes into lines. */
#pragma once

#include "support/buffer.h"

/* Room for the largest block, with every character escaped. */
#define MAX_LINE_SIZE (100 * MIB)

struct lines {
    /* The line so far. Past its ceiling it has failed. */
    struct buffer text;
    /* The line with its nested arrays and objects left empty. This usually still gives the id of a
     * request that is too large or malformed, so that the client is not left waiting. */
    struct buffer outline;
    size_t depth;
    bool in_string;
    bool escaped;
    bool complete;
};

#define LINES(limit) ((struct lines){.text = BUFFER(limit), .outline = BUFFER(4 * KIB)})

/* Takes bytes up to the first newline and returns how many. If that sets `complete`, the line must
 * be taken before the next call. */
size_t lines_feed(struct lines *lines, const char *data, size_t size);
/* Hands over the line that is complete. */
struct lines lines_take(struct lines *lines);
void lines_free(struct lines *lines);
