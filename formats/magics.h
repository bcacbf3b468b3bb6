/* IPython's magics as jupytext comments them out, to keep a script valid. */
#pragma once

#include "formats/document.h"
#include "support/buffer.h"

/* Appends the code with its magics as they were in the notebook. */
void magics_uncomment(struct buffer *out, const struct code *code);
/* The number of the first line that is plainly a commented %magic or !command, or 0. */
size_t magics_find(const struct code *code);
/* Whether a line of Python that is outside any string is IPython's own syntax. */
bool magics_is_live(const char *line);
