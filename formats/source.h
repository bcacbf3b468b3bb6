/* The text of a file as an editor saved it. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LETTERS "0123456789_"

/* Refuses what is too large or not UTF-8 text, and moves past a byte order mark. */
cellkeep_status source_check(const char **text, size_t *size, cellkeep_error **error);
/* Appends text with "\n" for each "\r\n" and "\r". */
void source_unify_lines(struct buffer *out, const char *text, size_t size);

/* The start of the line after the one that `line` is in, or the text's NUL. */
const char *source_next_line(const char *line);
size_t source_count_newlines(const char *text, size_t size);
/* Leaves out blank lines at both ends, and the last newline. */
void source_trim(const char **start, const char **end);

static inline bool source_ends_line(const char *at)
{
    return !*at || *at == '\n';
}

static inline const char *source_skip_spaces(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

/* Whether the rest of the line is. */
static inline bool source_is_blank(const char *at)
{
    return source_ends_line(source_skip_spaces(at));
}

/* Whether the character at `at` is one of `set`. A NUL never is. */
bool source_is_one_of(const char *at, const char *set);
/* Whether the `size` bytes at `word` are one of the space-separated `words`, in any letter case. */
bool source_is_among(const char *word, size_t size, const char *words);
/* Where `word` is in the rest of the line, or NULL. */
const char *source_find_in_line(const char *at, const char *word);
/* The first of `stops` that is outside quotes, brackets and # comments, or a closing bracket too
 * many, or `end`. It suits R's arguments and JSON alike. */
const char *source_skip_value(const char *at, const char *end, const char *stops);
/* Appends lines without the "# " or "#" that begins each. */
void source_uncomment(struct buffer *out, const char *line, const char *end);
