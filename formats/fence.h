/* One fenced block: where it ends, and the code in it. */
#pragma once

#include "support/buffer.h"

#define LEAST_FENCE 3
/* This many columns of indentation make Markdown an indented example. */
#define CODE_INDENT 4
#define TAG_CHARACTERS NAME_CHARACTERS "+#.-"

/* A place in a line. Tabs stop at every fourth column. */
struct cursor {
    const char *at;
    size_t column;
};

void cursor_skip_spaces(struct cursor *cursor);
/* Moves past the ">" at the cursor, and the space that may belong to it. */
void cursor_pass_quote(struct cursor *cursor);

struct fence {
    /* The opening run of backticks or tildes. */
    const char *opening;
    size_t size;
    /* The rest of that line. */
    const char *tag;
    /* How many block quotes it is in, and how far it is indented in the last. */
    size_t quotes, indent;

    /* fence_find_end sets the rest. `code_end` is NULL if the fence is never closed. */
    const char *code_end;
    /* Past the closing run, or where the search for it ended. */
    const char *after;
    /* The first fence within that looks like the start of another block, or NULL. */
    const char *inner;
};

/* How many backticks or tildes in a row begin at `at`. */
size_t fence_run(const char *at);
/* Whether a run of them is followed by a language and nothing else. */
bool fence_has_lone_tag(const char *after_run);
/* `language` is that of the code, or NULL. With `stops_at_inner`, another opening fence means that
 * this one is not closed, whatever the language. Returns how many bytes it read. */
size_t fence_find_end(struct fence *fence, const char *language, bool stops_at_inner);
/* Appends the code, without the marks of quotes or the fence's own indentation. */
void fence_copy_code(const struct fence *fence, struct buffer *code);
