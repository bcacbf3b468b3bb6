/* The blocks that `run` was given, all read before any of them runs. */
#pragma once

#include "cli/arguments.h"
#include "support/buffer.h"

struct step {
    const cellkeep_block *block;
    /* NULL for -c. */
    const char *file;
    size_t line;
    /* A Markdown fence, which is skipped if its language cannot run. */
    bool is_fence;
};

struct plan {
    struct step *steps;
    size_t count;
    /* For each argument, what its steps borrow from. */
    struct input *inputs;
    size_t input_count;
};

#define AUTO_PLAN CLEANUP(plan_free) struct plan

cellkeep_status plan_read(struct plan *plan, const struct arguments *arguments,
                          cellkeep_error **error);
void plan_free(struct plan *plan);
