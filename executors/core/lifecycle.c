/* Start, restart and stop, and bringing back a kernel or a place that was lost. */
#include "executors/core/executor.h"

#include "executors/core/server_tools.h"
#include "executors/model/options.h"
#include "support/handles.h"

/* A supervisor that is silent this long is taken for lost, and its place is opened anew. */
#define WAIT_FOR_SUPERVISOR (10 * SECOND)
#define WAIT_WITH_NOTHING_TO_LOSE (2 * SECOND)

/* What the user has changed goes in first, since even a kernel's start may read it. */
static enum readiness copy_in(cellkeep_executor *executor, cellkeep_error **error)
{
    struct operation *operation = &executor->operation;
    struct place *place = executor->place;
    if ((operation->kind == OPERATION_QUERY && !undo_concerns_query(executor)) ||
        operation->copy_in == COPY_DONE)
        return READY;
    if (operation->copy_in == COPY_TO_DO && !place_is_transferring(place)) {
        operation->copy_in = COPY_BEGUN;
        place_copy_in(place);
    }
    if (place_is_transferring(place))
        return NOT_YET;
    operation->copy_in = COPY_DONE;
    return place_take_transfer(place, NULL, error) == CELLKEEP_OK ? READY : FAILED;
}

static enum readiness bring_up(cellkeep_executor *executor, cellkeep_error **error)
{
    struct place *place = executor->place;
    struct runner *runner = executor->runner;
    /* A replacement that went down with its place gets one more try, in the new one. */
    if (runner->error && place_phase(place) == PLACE_DOWN && executor->started &&
        !executor->operation.reopened) {
        cellkeep_error_free(TAKE(runner->error));
        executor->operation.reopened = true;
    }
    cellkeep_error *failure = place_take_error(place);
    if (failure || runner->error) {
        fail_with(error, failure ? &failure : &runner->error);
        return FAILED;
    }
    if (place_phase(place) == PLACE_CLOSED || place_phase(place) == PLACE_DOWN) {
        if (runner->phase != RUNNER_DOWN)
            runner->ops->abandon(runner);
        place_open(place);
    }
    enum readiness copied = place_phase(place) == PLACE_OPEN ? copy_in(executor, error) : READY;
    if (copied != READY)
        return copied;
    if (place_phase(place) == PLACE_OPEN && runner->phase == RUNNER_DOWN) {
        place_forget_files(place, NULL);
        runner->ops->start(runner);
        loop_again(&executor->loop);
    }
    if (place_phase(place) != PLACE_OPEN || runner->phase != RUNNER_IDLE) {
        executor->marked = executor->operation.watches_changes = false;
        executor->operation.undo.has_marked_before = false;
        return NOT_YET;
    }
    if (executor->shell && executor->shell->phase == RUNNER_DOWN)
        executor->shell->ops->start(executor->shell);
    if (!executor->marked)
        place_mark(place);
    executor->marked = true;
    if (!executor->operation.watches_changes) {
        bool is_block = executor->operation.kind == OPERATION_BLOCK;
        place_protect_files(place, is_block);
        if (is_block)
            place_watch_changes(place);
        executor->operation.watches_changes = true;
    }
    return undo_prepare(executor) && place_has_caught_up(place) ? READY : NOT_YET;
}

static void explain_delay(cellkeep_executor *executor, cellkeep_error **error)
{
    const char *log = buffer_text(&executor->runner->log);
    const char *delay = place_phase(executor->place) == PLACE_OPEN
                            ? "the kernel was not ready"
                            : place_explain_delay(executor->place, &log);
    fail(error, CELLKEEP_UNAVAILABLE, "%s in %g s; --start-timeout allows more%s%s", delay,
         cellkeep_options_number(executor->options, CELLKEEP_OPTION_START_TIMEOUT),
         *log ? "\n" : "", log);
}

static void watch_supervisor(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    if (place_has_caught_up(executor->place) || place_is_transferring(executor->place)) {
        operation->answer_deadline = 0;
        return;
    }
    if (!operation->answer_deadline)
        operation->answer_deadline =
            clock_now() + (executor->replacing && executor->runner->phase != RUNNER_IDLE
                               ? WAIT_WITH_NOTHING_TO_LOSE
                               : WAIT_FOR_SUPERVISOR);
    if (loop_due(&executor->loop, operation->answer_deadline))
        place_give_up(executor->place);
}

enum readiness lifecycle_prepare(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    cellkeep_error **error = &operation->done->error;
    enum readiness readiness = bring_up(executor, error);
    if (readiness != NOT_YET) {
        executor->replacing = false;
        return readiness;
    }
    watch_supervisor(executor);
    if (place_is_preparing(executor->place))
        operation->start_deadline =
            clock_after(cellkeep_options_number(executor->options, CELLKEEP_OPTION_START_TIMEOUT));
    if (!loop_due(&executor->loop, operation->start_deadline))
        return NOT_YET;
    explain_delay(executor, error);
    executor->runner->ops->abandon(executor->runner);
    executor->replacing = false;
    return FAILED;
}

/* True when nothing is left. */
static bool take_down(cellkeep_executor *executor)
{
    struct runner *runner = executor->runner;
    executor->started = executor->replacing = false;
    bool servers_are_down = server_tools_stop(executor->server_tools);
    if (runner->phase != RUNNER_DOWN)
        runner->ops->stop(runner);
    if (runner->phase != RUNNER_DOWN)
        return false;
    if (executor->store.is_temporary)
        store_close(&executor->store);
    place_close(executor->place);
    cellkeep_error_free(TAKE(runner->error));
    ending_clear(&runner->before);
    earlier_output_clear(&runner->earlier);
    undo_forget_news(&executor->undo_news);
    return fork_clear_away(executor) && place_phase(executor->place) == PLACE_CLOSED &&
           servers_are_down;
}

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
    if (executor->operation.saving)
        return saving_resume_at_start(executor);
    enum readiness readiness = lifecycle_prepare(executor);
    if (readiness == READY)
        readiness = server_tools_await(executor->server_tools, error);
    if (readiness == NOT_YET && executor_is_cancelled(executor)) {
        fail(error, CELLKEEP_CANCELLED, "the start was cancelled");
        return FAILED;
    }
    if (readiness != READY)
        return readiness;
    if (check_started(executor, error) != CELLKEEP_OK)
        return FAILED;
    bool resumes =
        !executor->started && cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_RESUME);
    return resumes ? saving_resume_at_start(executor) : READY;
}

static void advance_start(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct place *place = executor->place;
    if (operation->step == OPERATION_WAITING) {
        /* A restart first ends the old kernel, and a start waits out a stop. */
        if (operation->kind == OPERATION_RESTART)
            executor->runner->ops->stop(executor->runner);
        if (executor->runner->phase == RUNNER_STOPPING || place_phase(place) >= PLACE_ENDING)
            return;
        if (operation->kind == OPERATION_RESTART) {
            ending_clear(&executor->runner->before);
            json_decref(TAKE(executor->resumed));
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
    if (executor->started || take_down(executor))
        executor_finish(executor);
}

void lifecycle_advance(cellkeep_executor *executor)
{
    enum operation_kind kind = executor->operation.kind;
    if (kind == OPERATION_STOP) {
        if (take_down(executor))
            executor_finish(executor);
    } else if (kind != OPERATION_NONE) {
        advance_start(executor);
    } else if (executor->replacing) {
        /* After a failure here, the next operation tries again and reports its own. */
        executor->replacing = bring_up(executor, NULL) == NOT_YET;
    }
}

cellkeep_status cellkeep_executor_begin_start(cellkeep_executor *executor, cellkeep_error **error)
{
    TRY(store_open(&executor->store,
                   cellkeep_options_text(executor->options, CELLKEEP_OPTION_OUTPUT_DIR), error));
    TRY(executor_begin(executor, OPERATION_START, error));
    return executor_launch(executor);
}

cellkeep_status cellkeep_executor_begin_restart(cellkeep_executor *executor, cellkeep_error **error)
{
    if (cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_CONNECTION_FILE))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "an attached kernel can be restarted only by whoever started it");
    TRY(executor_begin(executor, OPERATION_RESTART, error));
    return executor_launch(executor);
}

cellkeep_status cellkeep_executor_begin_stop(cellkeep_executor *executor, cellkeep_error **error)
{
    TRY(executor_begin(executor, OPERATION_STOP, error));
    return executor_launch(executor);
}
