/* What threads and background processes print and show outside any block. It is held, bounded,
 * for the next result. */
#pragma once

#include "support/tail.h"

#include <jansson.h>

struct earlier_output {
    struct tail text;
    /* The contents of the latest display messages, oldest first; or NULL. */
    json_t *displays;
    size_t dropped_displays;
};

#define EARLIER_OUTPUT ((struct earlier_output){.text = TAIL(8 * KIB)})

void earlier_output_write(struct earlier_output *earlier, const char *data, size_t size);
/* The content of a display_data or update_display_data. */
void earlier_output_display(struct earlier_output *earlier, json_t *content);
/* Appends the text as a terminal would leave it, after a line on what was dropped. */
void earlier_output_render(const struct earlier_output *earlier, struct buffer *out);
void earlier_output_clear(struct earlier_output *earlier);
