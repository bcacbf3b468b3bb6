#include "cli/verbs/doctor_sandbox.h"

#include "support/error.h"
#include "support/handles.h"

#define ANY_LIMIT 1024
#define ANY_MEMORY 1e9

static bool can_start(const char *python, double pids_limit, cellkeep_error **error)
{
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    if (!options)
        return fail_memory(error) == CELLKEEP_OK;
    if (cellkeep_options_set_flag(options, CELLKEEP_OPTION_SANDBOX, true, error) ||
        cellkeep_options_set_text(options, CELLKEEP_OPTION_EXECUTOR, "command", error) ||
        cellkeep_options_set_text(options, CELLKEEP_OPTION_PYTHON, python, error) ||
        cellkeep_options_set_number(options, CELLKEEP_OPTION_MEMORY, ANY_MEMORY, error) ||
        cellkeep_options_set_number(options, CELLKEEP_OPTION_PIDS_LIMIT, pids_limit, error))
        return false;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, error);
    return executor && cellkeep_executor_start(executor, error) == CELLKEEP_OK;
}

json_t *doctor_sandbox(const char *python)
{
    AUTO(cellkeep_error) *error = NULL;
    if (!can_start(python, 0, &error))
        return json_pack("{sb ss}", "ok", false, "detail", cellkeep_error_message(error));
    bool holds_pids = can_start(python, ANY_LIMIT, NULL);
    return json_pack(
        "{sb ss sb sb}", "ok", true, "detail",
        holds_pids
            ? "it holds --memory, --disk and --pids-limit"
            : "it holds --memory and --disk, but for root or before Linux 5.14, not --pids-limit",
        "holds_pids_limit", holds_pids, "holds_memory", true);
}
