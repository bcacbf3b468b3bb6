/* The options that a notebook or a document implies. */
#pragma once

#include "cli/verbs/run/plan.h"

/* Takes the kernel, the work directory and checkpoints from a notebook, or from none if `input` is
 * NULL. Options that are set stay. */
cellkeep_status adapt_to_notebook(const struct input *input, const struct arguments *arguments,
                                  cellkeep_error **error);
/* Where there is no notebook, takes the kernel from the first document, and from Quarto or
 * R Markdown the work directory too. */
cellkeep_status adapt_to_document(const struct plan *plan, cellkeep_options *options,
                                  cellkeep_error **error);
