#include "cli/verbs/mcp_place.h"

#include "support/handles.h"
#include "support/text.h"

cellkeep_status mcp_place_choose(const struct arguments *arguments, bool *is_default,
                                 cellkeep_error **error)
{
    cellkeep_options *options = arguments->options;
    *is_default = !cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED) &&
                  !arguments_have(arguments, "unsafe-run-on-host");
    if (!*is_default)
        return CELLKEEP_OK;
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE))
        return fail(error, CELLKEEP_INVALID,
                    "no sandbox can close a kernel that is already running; to let a model use "
                    "--connection-file, add --unsafe-run-on-host");
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_SANDBOX))
        return fail(error, CELLKEEP_INVALID,
                    "with --sandbox=off, a model's code could reach all that you can; give "
                    "--docker or --kubernetes, or else --unsafe-run-on-host");
    return cellkeep_options_set_flag(options, CELLKEEP_OPTION_SANDBOX, true, error);
}

/* Starts one that runs nothing. A `work_dir` of NULL is a temporary one. */
static cellkeep_status start_sandbox(const char *work_dir, cellkeep_error **error)
{
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    if (!options)
        return fail_memory(error);
    TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_SANDBOX, true, error));
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_EXECUTOR, "command", error));
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, work_dir, error));
    AUTO(cellkeep_error) *cause = NULL;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, &cause);
    return executor ? cellkeep_executor_start(executor, error) : fail_with(error, &cause);
}

static cellkeep_status refuse(const cellkeep_error *cause, cellkeep_error **error)
{
    return fail(error, CELLKEEP_UNAVAILABLE,
                "%s\nmcp runs a model's code in a sandbox. To do without one, give --docker, or "
                "else --unsafe-run-on-host, with which the code can reach all that you can",
                cellkeep_error_message(cause));
}

static cellkeep_status check_any_starts(cellkeep_error **error)
{
    AUTO(cellkeep_error) *cause = NULL;
    return start_sandbox(NULL, &cause) == CELLKEEP_OK ? CELLKEEP_OK : refuse(cause, error);
}

/* The sandbox alone knows which folders it cannot be given, so it is asked. */
static cellkeep_status choose_work_dir(cellkeep_options *options, char **note,
                                       cellkeep_error **error)
{
    AUTO_FREE char *current = realpath(".", NULL);
    AUTO(cellkeep_error) *cause = NULL;
    cellkeep_status status = start_sandbox(current ? current : ".", &cause);
    if (status == CELLKEEP_OK) {
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, current, error));
        *note = text_format("the work directory is the current folder, %s", current);
    } else if (status == CELLKEEP_INVALID) {
        TRY(check_any_starts(error));
        const char *message = cellkeep_error_message(cause);
        *note = text_format("the work directory is a temporary one and not the current folder "
                            "(%.*s); the server's --work-dir names another",
                            (int)strcspn(message, ";\n"), message);
    } else {
        return refuse(cause, error);
    }
    return *note ? CELLKEEP_OK : fail_memory(error);
}

cellkeep_status mcp_place_try(cellkeep_options *options, char **note, cellkeep_error **error)
{
    bool is_chosen = cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) ||
                     cellkeep_options_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR);
    return is_chosen ? check_any_starts(error) : choose_work_dir(options, note, error);
}
