#include "executors/model/fork_options.h"

#include "support/error.h"

#include <stdint.h>
#include <stdlib.h>

cellkeep_fork_options *cellkeep_fork_options_new(void)
{
    return calloc(1, sizeof(cellkeep_fork_options));
}

void cellkeep_fork_options_free(cellkeep_fork_options *options)
{
    free(options);
}

void cellkeep_fork_options_set_isolated(cellkeep_fork_options *options, bool isolated)
{
    options->is_isolated = isolated;
}

void cellkeep_fork_options_set_step(cellkeep_fork_options *options, size_t step)
{
    options->has_step = true;
    options->step = step;
}

cellkeep_status cellkeep_fork_options_set_seed(cellkeep_fork_options *options, size_t seed,
                                               cellkeep_error **error)
{
    /* NumPy's global generator takes no more. */
    if (seed > UINT32_MAX)
        return fail(error, CELLKEEP_INVALID, "a seed is from 0 to %u, not %zu", UINT32_MAX, seed);
    options->has_seed = true;
    options->seed = seed;
    return CELLKEEP_OK;
}
