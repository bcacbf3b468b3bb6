/* Seeding a session that is already running, as a fork is seeded when it is made. */
#include "executors/core/operations/shared.h"

#include "executors/model/fork_options.h"
#include "support/handles.h"
#include "support/text.h"

/* The kernel's own function, called as a value is got: outside the history, and with a checkpoint
 * after it. */
#define EXPRESSION "__import__('cellkeep_kernel.worker.seeds').worker.seeds.seed_with(%zu)"

cellkeep_status cellkeep_executor_begin_seed(cellkeep_executor *executor, size_t seed,
                                             cellkeep_error **error)
{
    cellkeep_fork_options checked = {0};
    TRY(cellkeep_fork_options_set_seed(&checked, seed, error));
    if (executor->started && !executor_has_checkpoints(executor))
        return fail(error, CELLKEEP_UNSUPPORTED, "a seed needs the bundled Python kernel");
    AUTO_FREE char *expression = text_format(EXPRESSION, seed);
    return expression ? cellkeep_executor_begin_get_value(executor, expression, -1, error)
                      : fail_memory(error);
}

cellkeep_status cellkeep_executor_seed(cellkeep_executor *executor, size_t seed,
                                       cellkeep_error **error)
{
    return operation_await(executor, cellkeep_executor_begin_seed(executor, seed, error), error);
}
