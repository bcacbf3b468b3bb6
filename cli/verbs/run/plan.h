/* The blocks that `run` was given, all read before any of them runs. */
#pragma once

#include "cli/arguments.h"
#include "support/buffer.h"

/* A file or a -c. It has a document, a notebook or neither. */
struct input {
    const char *name;
    bool is_stdin;
    cellkeep_document *document;
    bool is_markdown;
    cellkeep_notebook *notebook;
};

struct step {
    const struct input *input;
    cellkeep_block *block;
    /* Of the block in its document, or of the cell in its notebook. */
    size_t index;
    bool is_skipped;
    /* Where the saved notebook has it. */
    size_t cell;
};

struct plan {
    struct step *steps;
    size_t count;
    /* Holds the steps. */
    struct buffer room;
    struct input *inputs;
    size_t input_count;
};

#define AUTO_PLAN CLEANUP(plan_free) struct plan

cellkeep_status plan_read(struct plan *plan, const struct arguments *arguments,
                          cellkeep_error **error);
/* NULL if there is none. */
const struct input *plan_first_notebook(const struct plan *plan);
/* Whether its input says to go on after an error in it. */
bool step_may_fail(const struct step *step);
void plan_free(struct plan *plan);
