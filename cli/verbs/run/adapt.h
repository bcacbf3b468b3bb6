/* The options that a notebook implies. */
#pragma once

#include "cli/verbs/run/plan.h"

/* Takes the kernel, the work directory and checkpoints from a notebook, or from none if `input` is
 * NULL. Options that are set stay. */
cellkeep_status adapt_to_notebook(const struct input *input, const struct arguments *arguments,
                                  cellkeep_error **error);
