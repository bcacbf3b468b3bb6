/* Making the place and the kernel ready for an operation, and bringing back what was lost. */
#include "executors/core/executor.h"

#include "support/handles.h"

/* A supervisor that is silent this long is taken for lost, and its place is opened anew. */
#define WAIT_FOR_SUPERVISOR (10 * SECOND)
#define WAIT_WITH_NOTHING_TO_LOSE (2 * SECOND)

/* What the user has changed goes in first, since even a kernel's start may read it. */
static enum readiness copy_in(cellkeep_executor *executor, cellkeep_error **error)
{
    struct operation *operation = &executor->operation;
    if (operation->preparation.copy_in == COPY_DONE)
        return READY;
    if (operation->preparation.copy_in == COPY_TO_DO &&
        !workspace_is_transferring(executor->workspace)) {
        operation->preparation.copy_in = COPY_BEGUN;
        workspace_copy_in(executor->workspace);
    }
    if (workspace_is_transferring(executor->workspace))
        return NOT_YET;
    operation->preparation.copy_in = COPY_DONE;
    return workspace_take_transfer(executor->workspace, NULL, error) == CELLKEEP_OK ? READY
                                                                                    : FAILED;
}

static enum readiness bring_up(cellkeep_executor *executor, cellkeep_error **error)
{
    struct place *place = executor->place;
    struct runner *runner = executor->runner;
    /* A replacement that went down with its place gets one more try, in the new one. */
    if (runner->error && place_phase(place) == PLACE_DOWN && executor->started &&
        !executor->operation.preparation.reopened) {
        cellkeep_error_free(TAKE(runner->error));
        executor->operation.preparation.reopened = true;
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
        if (place_phase(place) == PLACE_OPENING && !place_python(place) &&
            cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_INIT))
            runner->ops->foresee_python(runner);
    }
    enum readiness copied = place_phase(place) == PLACE_OPEN ? copy_in(executor, error) : READY;
    if (copied != READY)
        return copied;
    if (place_phase(place) == PLACE_OPEN && runner->phase == RUNNER_DOWN) {
        workspace_forget_files(executor->workspace, NULL);
        if (runner->ops->state)
            steps_begin_at(&executor->steps, 0);
        runner->ops->start(runner);
        loop_again(&executor->loop);
    }
    if (place_phase(place) != PLACE_OPEN || runner->phase != RUNNER_IDLE) {
        executor->marked = executor->operation.preparation.watches_changes = false;
        executor->operation.undo.has_marked_before = false;
        return NOT_YET;
    }
    if (executor->shell && executor->shell->phase == RUNNER_DOWN)
        executor->shell->ops->start(executor->shell);
    if (!executor->marked)
        place_mark(place);
    executor->marked = true;
    if (!executor->operation.preparation.watches_changes) {
        bool is_block = executor->operation.type && executor->operation.type->runs_block;
        workspace_protect_files(executor->workspace, is_block);
        if (is_block)
            workspace_watch_changes(executor->workspace);
        executor->operation.preparation.watches_changes = true;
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
    if (place_has_caught_up(executor->place) || workspace_is_transferring(executor->workspace)) {
        operation->preparation.answer_deadline = 0;
        return;
    }
    if (!operation->preparation.answer_deadline)
        operation->preparation.answer_deadline =
            clock_now() + (executor->replacing && executor->runner->phase != RUNNER_IDLE
                               ? WAIT_WITH_NOTHING_TO_LOSE
                               : WAIT_FOR_SUPERVISOR);
    if (loop_due(&executor->loop, operation->preparation.answer_deadline))
        place_give_up(executor->place);
}

enum readiness preparation_advance(cellkeep_executor *executor)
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
        preparation_restart_clock(executor);
    if (!loop_due(&executor->loop, operation->preparation.start_deadline))
        return NOT_YET;
    explain_delay(executor, error);
    executor->runner->ops->abandon(executor->runner);
    executor->replacing = false;
    return FAILED;
}

void preparation_restart_clock(cellkeep_executor *executor)
{
    executor->operation.preparation.start_deadline =
        clock_after(cellkeep_options_number(executor->options, CELLKEEP_OPTION_START_TIMEOUT));
}

void preparation_advance_idle(cellkeep_executor *executor)
{
    /* After a failure here, the next operation tries again and reports its own. */
    if (executor->replacing)
        executor->replacing = bring_up(executor, NULL) == NOT_YET;
}
