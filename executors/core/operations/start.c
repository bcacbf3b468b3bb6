/* Start and restart. */
#include "executors/core/operations/shared.h"
#include "executors/core/operations/stages.h"
#include "executors/core/server_tools.h"
#include "executors/model/options.h"

static cellkeep_status check_started(cellkeep_executor *executor, cellkeep_error **error)
{
    if (cellkeep_options_flag(executor->options, CELLKEEP_OPTION_ATOMIC) &&
        !executor_can_be_atomic(executor))
        return fail(error, CELLKEEP_INVALID,
                    "--atomic needs the bundled kernel, which cannot run in %s",
                    place_python(executor->place));
    if (json_object_size(options_tools(executor->options)))
        TRY(tools_check_runner(executor, error));
    return CELLKEEP_OK;
}

static enum readiness become_ready(cellkeep_executor *executor)
{
    cellkeep_error **error = &executor->operation.done->error;
    if (executor->operation.state)
        return resume_at_start(executor, false);
    enum readiness readiness = preparation_advance(executor);
    if (readiness == READY)
        readiness = server_tools_await(executor->server_tools, error);
    if (readiness == NOT_YET && operation_is_cancelled(executor)) {
        fail(error, CELLKEEP_CANCELLED, "the start was cancelled");
        return FAILED;
    }
    if (readiness != READY)
        return readiness;
    if (check_started(executor, error) != CELLKEEP_OK)
        return FAILED;
    bool resumes =
        !executor->started && cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_RESUME);
    return resumes ? resume_at_start(executor, false) : READY;
}

static void abandon(cellkeep_executor *executor)
{
    cellkeep_error **error = &executor->operation.done->error;
    if (executor->operation.state)
        resume_at_start(executor, true);
    if (!*error)
        fail(error, CELLKEEP_CANCELLED, "the executor was stopped");
    operation_finish(executor);
}

static void advance(cellkeep_executor *executor, bool is_restart, bool now)
{
    if (now) {
        abandon(executor);
        return;
    }
    struct operation *operation = &executor->operation;
    struct place *place = executor->place;
    if (operation->step == OPERATION_WAITING) {
        /* A restart first ends the old kernel, and a start waits out a stop. */
        if (is_restart)
            executor->runner->ops->stop(executor->runner);
        if (executor->runner->phase == RUNNER_STOPPING || place_phase(place) >= PLACE_ENDING)
            return;
        if (is_restart) {
            ending_clear(&executor->runner->before);
            json_decref(TAKE(executor->resumed));
            executor->has_been_used = false;
            place_reset(place);
        }
        server_tools_start(executor->server_tools);
        operation->step = OPERATION_RUNNING;
    }
    if (operation->step == OPERATION_RUNNING) {
        enum readiness readiness = become_ready(executor);
        if (readiness == NOT_YET)
            return;
        executor->started |= readiness == READY;
        operation->step = OPERATION_CLOSING;
    }
    /* A first start that fails leaves nothing; after a failed restart the files are still there. */
    if (executor->started || stop_take_down(executor))
        operation_finish(executor);
}

static void advance_start(cellkeep_executor *executor, bool now)
{
    advance(executor, false, now);
}

static void advance_restart(cellkeep_executor *executor, bool now)
{
    advance(executor, true, now);
}

static const struct operation_type start_type = {advance_start, saving_free,
                                                 .works_unstarted = true, .may_resume = true};
static const struct operation_type restart_type = {advance_restart};

cellkeep_status cellkeep_executor_begin_start(cellkeep_executor *executor, cellkeep_error **error)
{
    TRY(output_dir_open(&executor->output_dir,
                        cellkeep_options_text(executor->options, CELLKEEP_OPTION_OUTPUT_DIR),
                        error));
    cellkeep_executor_expect_resume(
        executor, cellkeep_options_text(executor->options, CELLKEEP_OPTION_RESUME));
    TRY(operation_open(executor, &start_type, NULL, error));
    executor->operation.undo.role = UNDO_FOR_START;
    return operation_launch(executor);
}

cellkeep_status cellkeep_executor_begin_restart(cellkeep_executor *executor, cellkeep_error **error)
{
    if (cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_CONNECTION_FILE))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "an attached kernel can be restarted only by whoever started it");
    TRY(operation_open(executor, &restart_type, NULL, error));
    return operation_launch(executor);
}

cellkeep_status cellkeep_executor_start(cellkeep_executor *executor, cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_start(executor, error);
    return operation_await(executor, begun, error);
}

cellkeep_status cellkeep_executor_restart(cellkeep_executor *executor, cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_restart(executor, error);
    return operation_await(executor, begun, error);
}
