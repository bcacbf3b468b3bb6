/* Finds the fences in Markdown, as models write it. It allocates nothing. */
#pragma once

#include "formats/fence.h"

#include <stdint.h>

struct finding {
    enum {
        FOUND_NOTHING,
        /* `fence` is set, and may be unclosed. */
        FOUND_FENCE,
        /* What looks like code and is no block. `reason` says so. */
        FOUND_SKIPPED,
        /* So many searches for a closing fence have failed that going on would be slow. */
        FOUND_TOO_TANGLED,
    } kind;
    /* A fence begins with its line, unless it follows text there. */
    const char *start;
    struct fence fence;
    const char *reason;
};

struct scanner {
    /* That of untagged fences, or NULL. */
    const char *language;
    /* Quarto and knitr see a chunk only at the start of a line, but there in a comment too. */
    bool is_quarto;

    const char *text, *at;
    /* Of the line that `at` is in: where its text begins, and what a fence there is inside. */
    const char *line_text;
    size_t quotes, indent;
    /* A bit for each column at which the text of an open list item or quote begins. */
    uint64_t margins;
    bool in_paragraph, in_indented_fence;
    /* The outermost element that is open, such as <answer>. */
    const char *element;
    size_t element_size;
    /* A </think> that ends reasoning which began with the text itself. */
    const char *lone_end;
    bool has_reasoned;
    /* How much more may be read in search of closing fences. */
    size_t allowance;
};

/* The text's lines end in "\n". */
struct scanner scanner_begin(const char *text, const char *language, bool is_quarto);
struct finding scanner_next(struct scanner *scanner);
