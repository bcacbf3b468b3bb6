/* What a verb runs blocks in: an executor of its own, or a named session. A signal cancels the
 * call under way. */
#pragma once

#include "cellkeep.h"
#include "cli/view.h"
#include "support/cleanup.h"

#include <jansson.h>

struct runner {
    /* Sees events as they come. */
    struct view *view;
    /* As cellkeep_executor_describe gives it. */
    json_t *description;

    bool (*can_run)(struct runner *runner, const char *language);
    cellkeep_result *(*execute)(struct runner *runner, const cellkeep_block *block,
                                cellkeep_error **error);
    json_t *(*query)(struct runner *runner, cellkeep_query query, const char *text, size_t cursor,
                     cellkeep_error **error);
    void (*close)(struct runner *runner);
};

/* Starts an executor. */
struct runner *runner_start(const cellkeep_options *options, struct view *view,
                            cellkeep_error **error);

static inline void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    runner->close(runner);
    json_decref(runner->description);
    free(runner);
}
DEFINE_CLEANUP(runner)
