#include "executors/core/injected_call.h"

static cellkeep_status check_may_begin(const cellkeep_executor *executor,
                                       const struct operation_type *type, cellkeep_error **error)
{
    if (executor->operation.type && !type->takes_over)
        return fail(error, CELLKEEP_BUSY,
                    "the executor is busy; wait for its operation to end, or cancel it");
    if (!executor->started && !type->works_unstarted)
        return fail(error, CELLKEEP_NOT_STARTED, "the executor is not started; start it first");
    return CELLKEEP_OK;
}

cellkeep_status operation_open(cellkeep_executor *executor, const struct operation_type *type,
                               void *state, cellkeep_error **error)
{
    cellkeep_status status = check_may_begin(executor, type, error);
    cellkeep_event *done = status == CELLKEEP_OK ? calloc(1, sizeof *done) : NULL;
    if (!done) {
        if (state)
            type->free_state(state);
        return status == CELLKEEP_OK ? fail_memory(error) : status;
    }
    if (executor->operation.type)
        executor->operation.type->advance(executor, true);
    if (!type->may_resume) {
        executor->has_been_used = true;
        executor_settle_preload(executor, !type->takes_over);
    }
    executor->operation =
        (struct operation){type, state, .cancels = executor->cancels, .done = done};
    preparation_restart_clock(executor);
    return CELLKEEP_OK;
}

bool operation_is_cancelled(const cellkeep_executor *executor)
{
    return executor->cancels != executor->operation.cancels;
}

cellkeep_status operation_launch(cellkeep_executor *executor)
{
    cellkeep_executor_dispatch(executor);
    /* The caller has yet to poll, and must be woken for events that are queued already. */
    if (executor->events.first)
        loop_ring(&executor->loop);
    return CELLKEEP_OK;
}

void operation_hand_over(cellkeep_executor *executor, struct runner *runner, double timeout)
{
    struct operation *operation = &executor->operation;
    operation->runner = runner;
    operation->step = OPERATION_RUNNING;
    ending_clear(&runner->ending);
    runner->began_at = clock_now();
    runner->waited = runner->excused_until = 0;
    ladder_begin(&operation->ladder, timeout,
                 cellkeep_options_number(executor->options, CELLKEEP_OPTION_GRACE));
}

bool operation_await_runner(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct runner *runner = operation->runner;
    if (!now && undo_holds_runner(executor))
        return false;
    if (runner->phase == RUNNER_BUSY && now)
        ladder_jump(&operation->ladder, runner);
    else if (runner->phase == RUNNER_BUSY)
        ladder_advance(&operation->ladder, runner,
                       operation_is_cancelled(executor) && !operation->type->never_interrupts);
    return runner->phase != RUNNER_BUSY;
}

void operation_finish(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    events_push(&executor->events, operation->done);
    injected_call_free(operation->injected);
    if (operation->state)
        operation->type->free_state(operation->state);
    json_decref(operation->undo.done);
    *operation = (struct operation){0};
    if (executor->replacing)
        loop_again(&executor->loop);
}
