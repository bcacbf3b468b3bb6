/* Text from a kernel on its way to a terminal. Colours and the moves of a progress bar pass; other
 * escape sequences, which could set the clipboard or make the terminal type, do not. */
#pragma once

#include "support/buffer.h"
#include "support/escape.h"

struct terminal {
    size_t width;
    /* The cursor, with rows counted from where the block's output began. */
    size_t row;
    size_t column;
    bool coloured;
    struct escape escape;
};

/* For the terminal at `fd`, with the cursor at the start of a line. */
struct terminal terminal_begin(int fd);
/* The rest append to `out` what is to be written. `text` is whole characters of UTF-8. */
void terminal_write(struct terminal *terminal, struct buffer *out, const char *text, size_t size);
/* Goes to a fresh line in plain colours. */
void terminal_end_line(struct terminal *terminal, struct buffer *out);
/* Erases from the start of `row` on. */
void terminal_erase_from(struct terminal *terminal, struct buffer *out, size_t row);
