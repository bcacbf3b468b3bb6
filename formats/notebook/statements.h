/* How far an interrupted cell of Python had come. */
#pragma once

#include <jansson.h>

/* The size of the whole top-level statements that come before the line which IPython's traceback,
 * among the cell's `outputs`, points at. 0 if there are none, or if the outputs do not tell. */
size_t statements_finished(const char *code, const json_t *outputs);
