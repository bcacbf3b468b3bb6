/* HTML as a run of tags and text. A kernel is untrusted and this runs beside its deadline, so it
 * takes linear time and no memory, which parsers that build a tree do not promise. */
#pragma once

#include "support/buffer.h"

enum html_token_type {
    HTML_TEXT,
    HTML_OPEN,
    HTML_CLOSE
};

struct html_token {
    enum html_token_type type;
    /* In lower case; empty for text, and for a name too long to be a known one. */
    char name[16];
    /* The text, or the tag's attributes. */
    const char *start, *end;
};

/* Reads the token at `*at` and moves past; false at the NUL. It passes over comments, and over all
 * that a script or a style holds. */
bool html_next_token(const char **at, struct html_token *token);
/* An attribute as it is written, with no NUL after it; empty if there is none. */
const char *html_attribute(const struct html_token *tag, const char *attribute, size_t *size);
/* An attribute as a number, or 0. */
unsigned long html_number(const struct html_token *tag, const char *attribute);
/* Appends the character that `&...;` stands for, or else just the `&`. Returns what follows. */
const char *html_add_reference(struct buffer *out, const char *at);
