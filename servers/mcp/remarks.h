/* cellkeep's own words in an answer. However many parts have something to say, it makes one line.
 */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define REMARKS BUFFER(MIB)

/* Adds a clause, or whole sentences. */
PRINTF(2) void remarks_add(struct buffer *remarks, const char *format, ...);
/* Ends `text` with the line "[cellkeep: ...]", if there is any remark. */
void remarks_write(struct buffer *text, const struct buffer *remarks);
