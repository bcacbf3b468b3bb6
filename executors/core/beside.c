/* A second executor in a place that is open. It is placed as a fork is, but the source's supervisor
 * starts its supervisor, so the source's kernel has no part in it and may be busy. */
#include "executors/core/executor.h"
#include "executors/runners/python.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

static cellkeep_status fit_options(cellkeep_options *options, const char *kernel,
                                   cellkeep_error **error)
{
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_RESUME, NULL, error));
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_TOOLS, NULL, error));
    if (!kernel)
        return CELLKEEP_OK;
    if (!*kernel) {
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_CONNECTION_FILE, NULL, error));
        TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_UNDO_FILES, false, error));
    }
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_PRELOAD, NULL, error));
    TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_ATOMIC, false, error));
    TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_STRICT_ATOMIC, false, error));
    return cellkeep_options_set_text(options, CELLKEEP_OPTION_KERNEL, *kernel ? kernel : NULL,
                                     error);
}

static cellkeep_status join(cellkeep_executor *executor, cellkeep_executor *source,
                            cellkeep_error **error)
{
    json_auto_t *order = json_object();
    TRY(place_expect_fork(executor->place, source->place, false, order, error));
    if (place_python(source->place))
        python_select(executor->place, place_python(source->place));
    json_auto_t *argv = json_pack("[OsO]", json_object_get(order, "supervisor_program"), "beside",
                                  json_object_get(order, "supervisor_socket"));
    if (!argv)
        return fail_memory(error);
    struct job job = {0};
    place_spawn(source->place, &job, RUN_FOLDER, argv, NULL);
    place_forget(source->place, &job);
    loop_ring(&source->loop);
    return CELLKEEP_OK;
}

static cellkeep_status check_source(const cellkeep_executor *source, const char *kernel,
                                    cellkeep_error **error)
{
    if (!source->started || place_phase(source->place) != PLACE_OPEN)
        return fail(error, CELLKEEP_NOT_STARTED, "the executor's place is not open; start it");
    if (text_equals(kernel, ""))
        return CELLKEEP_OK;
    if (cellkeep_options_is_set(source->options, CELLKEEP_OPTION_CONNECTION_FILE) ||
        workspace_undoes_files(source->workspace))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "no kernel can run beside an executor that is attached, or that undoes files");
    return place_check_forking(source->place, false, error);
}

cellkeep_executor *cellkeep_executor_new_beside(cellkeep_executor *source, const char *kernel,
                                                cellkeep_error **error)
{
    if (check_source(source, kernel, error) != CELLKEEP_OK)
        return NULL;
    AUTO(cellkeep_options) *options = cellkeep_options_copy(source->options);
    if ((options ? fit_options(options, kernel, error) : fail_memory(error)) != CELLKEEP_OK)
        return NULL;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, error);
    if (!executor)
        return NULL;
    executor->is_beside = true;
    if (text_equals(kernel, ""))
        output_dir_share(&executor->output_dir, &source->output_dir);
    if (text_equals(kernel, "") && executor->shell) {
        runner_free(executor->runner);
        executor->runner = TAKE(executor->shell);
    }
    return join(executor, source, error) == CELLKEEP_OK ? TAKE(executor) : NULL;
}
