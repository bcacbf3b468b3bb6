/* How far a cell of Python had come when it was interrupted, or failed. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

/* The size of the whole top-level statements that come before the line which IPython's traceback,
 * among the cell's `outputs`, points at. 0 if there are none, or if the outputs do not tell. */
size_t statements_finished(const char *code, const json_t *outputs);
/* The size of those that had begun when the cell raised: all of the code, if that is not sure. */
size_t statements_begun(const char *code, const json_t *outputs);
void add_without_colours(struct buffer *out, const char *text);
