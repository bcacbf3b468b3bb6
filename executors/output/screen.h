/* Text as a terminal would leave it: escape sequences gone, and \r, \b, erasing and cursor-up
 * applied. However the input is cut between characters, the result is the same. */
#pragma once

#include "support/buffer.h"
#include "support/escape.h"

#include <stdint.h>

/* The cursor goes no further back than this, which bounds the cost of an edit. */
#define SCREEN_REACH (16 * KIB)

struct screen {
    struct buffer text;
    size_t cursor;
    /* What lies before it is final. */
    size_t floor;
};

#define SCREEN ((struct screen){.text = BUFFER(SIZE_MAX / 4)})

/* `data` is whole characters of UTF-8. */
void screen_write(struct screen *screen, struct escape *escape, const char *data, size_t size);
/* Ends an open line, and makes all so far final. */
void screen_seal(struct screen *screen);
/* Replaces text that is final, or becomes so. */
void screen_splice(struct screen *screen, size_t offset, size_t removed, const char *data,
                   size_t size);
/* Appends what a screen of its own would make of `data`. */
void screen_render(struct buffer *out, const char *data, size_t size);
