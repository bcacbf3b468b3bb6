/* Start, restart and stop, and bringing back a kernel or a place that was lost. */
#include "executors/core/executor.h"

#include "support/handles.h"

/* A supervisor that is silent this long is taken for lost, and its place is opened anew. */
#define WAIT_FOR_SUPERVISOR (10 * SECOND)
#define WAIT_WITH_NOTHING_TO_LOSE (2 * SECOND)

void lifecycle_renew_mark(cellkeep_executor *executor)
{
    if (!executor->marked_pid || executor->marked_pid != place_latest_pid(&executor->place))
        lifecycle_mark(executor);
}

void lifecycle_mark(cellkeep_executor *executor)
{
    executor->marked_pid = place_latest_pid(&executor->place);
    link_send(&executor->place.link, REQUEST_MARK, 0, 0, NULL, 0);
    executor->marked = true;
}

static enum readiness bring_up(cellkeep_executor *executor, cellkeep_error **error)
{
    struct place *place = &executor->place;
    struct runner *runner = executor->runner;
    /* A replacement that went down with its place gets one more try, in the new one. */
    if (runner->error && place->phase == PLACE_DOWN && executor->started &&
        !executor->operation.reopened) {
        cellkeep_error_free(TAKE(runner->error));
        executor->operation.reopened = true;
    }
    cellkeep_error **failure = place->error ? &place->error : &runner->error;
    if (*failure) {
        fail_with(error, failure);
        return FAILED;
    }
    if (place->phase == PLACE_CLOSED || place->phase == PLACE_DOWN) {
        if (runner->phase != RUNNER_DOWN)
            runner->ops->abandon(runner);
        place_open(place);
    }
    if (place->phase == PLACE_OPEN && runner->phase == RUNNER_DOWN) {
        runner->ops->start(runner);
        loop_again(&executor->loop);
    }
    if (place->phase != PLACE_OPEN || runner->phase != RUNNER_IDLE) {
        executor->marked = false;
        return NOT_YET;
    }
    if (executor->shell && executor->shell->phase == RUNNER_DOWN)
        executor->shell->ops->start(executor->shell);
    if (!executor->marked)
        lifecycle_mark(executor);
    return place->link.unacknowledged ? NOT_YET : READY;
}

static void explain_delay(cellkeep_executor *executor, cellkeep_error **error)
{
    const struct place *place = &executor->place;
    bool initialising = place->phase == PLACE_INITIALISING;
    const struct buffer *log = initialising ? &place->init_output : &executor->runner->log;
    fail(error, CELLKEEP_UNAVAILABLE, "%s in %g s; --start-timeout allows more%s%s",
         place->phase == PLACE_OPEN ? "the kernel was not ready"
         : initialising             ? "the init command did not end"
         : cellkeep_options_flag(executor->options, CELLKEEP_OPTION_DOCKER)
             ? "the Docker engine did not start the container"
             : "the supervisor did not answer",
         cellkeep_options_number(executor->options, CELLKEEP_OPTION_START_TIMEOUT),
         log->size ? "\n" : "", buffer_text(log));
}

static void watch_supervisor(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    if (!executor->place.link.unacknowledged) {
        operation->answer_deadline = 0;
        return;
    }
    if (!operation->answer_deadline)
        operation->answer_deadline =
            clock_now() + (executor->replacing && executor->runner->phase != RUNNER_IDLE
                               ? WAIT_WITH_NOTHING_TO_LOSE
                               : WAIT_FOR_SUPERVISOR);
    if (loop_due(&executor->loop, operation->answer_deadline))
        place_give_up(&executor->place);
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
    if (executor->place.preparing)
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
    if (runner->phase != RUNNER_DOWN)
        runner->ops->stop(runner);
    if (runner->phase != RUNNER_DOWN)
        return false;
    place_close(&executor->place);
    /* Closing inotify takes some milliseconds, which the supervisor can use too. */
    changes_free(TAKE(executor->changes));
    cellkeep_error_free(TAKE(runner->error));
    ending_clear(&runner->before);
    return executor->place.phase == PLACE_CLOSED;
}

static cellkeep_status check_started(cellkeep_executor *executor, cellkeep_error **error)
{
    if (cellkeep_options_flag(executor->options, CELLKEEP_OPTION_ATOMIC) &&
        !executor_has_checkpoints(executor))
        return fail(error, CELLKEEP_INVALID,
                    "--atomic needs the bundled kernel, which cannot run in %s",
                    executor->place.python);
    return executor->changes ? CELLKEEP_OK : fail_memory(error);
}

static void advance_start(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct place *place = &executor->place;
    cellkeep_error **error = &operation->done->error;
    if (operation->step == OPERATION_WAITING) {
        /* A restart first ends the old kernel, and a start waits out a stop. */
        if (operation->kind == OPERATION_RESTART)
            executor->runner->ops->stop(executor->runner);
        if (executor->runner->phase == RUNNER_STOPPING || place->phase >= PLACE_ENDING)
            return;
        if (operation->kind == OPERATION_RESTART) {
            ending_clear(&executor->runner->before);
            link_send(&place->link, REQUEST_RESET, 0, 0, NULL, 0);
        }
        operation->step = OPERATION_RUNNING;
    }
    if (operation->step == OPERATION_RUNNING) {
        enum readiness readiness = lifecycle_prepare(executor);
        /* While the kernel starts there is time to look over the work directory. */
        if (place->phase == PLACE_OPEN && !executor->changes)
            executor->changes = changes_new(place->work_dir);
        if (readiness == NOT_YET && !executor_is_cancelled(executor))
            return;
        if (readiness == NOT_YET)
            fail(error, CELLKEEP_CANCELLED, "the start was cancelled");
        else if (readiness == READY && check_started(executor, error) == CELLKEEP_OK)
            executor->started = true;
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
