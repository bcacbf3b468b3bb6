/* The text of a file as an editor saved it. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

/* Refuses what is too large or not UTF-8 text, and moves past a byte order mark. */
cellkeep_status source_check(const char **text, size_t *size, cellkeep_error **error);
/* Appends text with "\n" for each "\r\n" and "\r". */
void source_unify_lines(struct buffer *out, const char *text, size_t size);

/* The start of the line after the one that `line` is in, or the text's NUL. */
const char *source_next_line(const char *line);
size_t source_count_newlines(const char *text, size_t size);
/* Leaves out blank lines at both ends, and the last newline. */
void source_trim(const char **start, const char **end);
