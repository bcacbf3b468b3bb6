/* One block, from its submission to its result. */
#include "executors/core/executor.h"

#include "support/handles.h"

#include <stdio.h>

#define WAIT_FOR_SWEEP (400 * MILLISECOND)
/* For the list of changed files: at most, and when the block is out of time. */
#define WAIT_FOR_CHANGES (10 * SECOND)
#define LEAST_WAIT_FOR_CHANGES (40 * MILLISECOND)
/* A cancel that was meant for the block, and came too late, should not cost its files. */
#define LEAST_TIME_FOR_COPY SECOND

cellkeep_status cellkeep_executor_begin_execute(cellkeep_executor *executor,
                                                const cellkeep_block *block, cellkeep_error **error)
{
    if (executor->started && block->atomic > 0 && !executor_can_be_atomic(executor))
        return fail(error, CELLKEEP_INVALID, "an atomic block needs the bundled Python kernel");
    if (executor->started &&
        cellkeep_options_flag(executor->options, CELLKEEP_OPTION_TEMPORARY_OUTPUT_DIR))
        TRY(store_open_temporary(&executor->store, place_private_folder(executor->place), error));
    if (executor->started)
        TRY(tools_listen(executor, error));
    AUTO(cellkeep_block) *own = block_copy(block);
    AUTO(transcript) *transcript = transcript_new(executor->options, &executor->store,
                                                  &executor->events, executor->blocks + 1);
    if (!own || !transcript)
        return fail_memory(error);
    if (!*own->language)
        snprintf(own->language, sizeof own->language, "%s", executor->runner->language);
    if (own->timeout < 0)
        own->timeout = cellkeep_options_number(executor->options, CELLKEEP_OPTION_TIMEOUT);
    if (own->atomic < 0)
        own->atomic = cellkeep_options_flag(executor->options, CELLKEEP_OPTION_ATOMIC);
    TRY(executor_begin(executor, OPERATION_BLOCK, error));
    executor->blocks++;
    executor->operation.block = TAKE(own);
    executor->operation.transcript = TAKE(transcript);
    return executor_launch(executor);
}

static void finish(cellkeep_executor *executor, struct ending *ending)
{
    cellkeep_event *done = executor->operation.done;
    if (!(done->result = summary_make(executor, ending)))
        fail_memory(&done->error);
    ending_clear(ending);
    executor_finish(executor);
}

static void finish_unrun(cellkeep_executor *executor, cellkeep_outcome outcome)
{
    struct ending ending = {
        .outcome = outcome, .exit_code = 1, .state = runner_untouched_state(executor->runner)};
    if (outcome == CELLKEEP_OUTCOME_CANCELLED)
        executor->operation.ladder.verdict = outcome;
    else
        snprintf(ending.cause, sizeof ending.cause,
                 "This executor cannot run %s, only %s and shell blocks.",
                 executor->operation.block->language, executor->runner->language);
    finish(executor, &ending);
}

static void send_when_ready(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    const cellkeep_block *block = operation->block;
    if (!cellkeep_executor_can_run(executor, block->language)) {
        finish_unrun(executor, CELLKEEP_OUTCOME_UNSUPPORTED);
        return;
    }
    if (now || executor_is_cancelled(executor)) {
        place_cancel_transfer(executor->place, false);
        finish_unrun(executor, CELLKEEP_OUTCOME_CANCELLED);
        return;
    }
    enum readiness readiness = lifecycle_prepare(executor);
    if (readiness == FAILED)
        executor_finish(executor);
    if (readiness != READY)
        return;
    struct ending refusal;
    if (undo_refuses_block(executor, &refusal)) {
        finish(executor, &refusal);
        return;
    }
    struct runner *runner = executor->runner;
    if (!runner->ops->accepts(runner, block->language))
        runner = executor->shell;
    place_begin_block(executor->place);
    executor_hand_over(executor, runner, block->timeout);
    if (runner == executor->runner)
        tools_begin_block(executor);
    runner->ops->run(runner, block, operation->transcript);
}

/* A block that is cut short or undone takes its processes with it. The supervisor's answer also
 * tells whether memory ran out, which is worth waiting for after any failure. */
static void begin_closing(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    const struct ending *ending = &operation->runner->ending;
    /* Code that lost its tools to the deadline did not end by itself. */
    if (ending->stands && !executor->tool_calls.has_hung_up)
        operation->ladder.verdict = CELLKEEP_OUTCOME_OK;
    tool_calls_end_block(&executor->tool_calls);
    place_end_block(executor->place);
    place_take_late_output(executor->place, &executor->runner->earlier.text);
    transcript_take_earlier(operation->transcript, &executor->runner->earlier);
    operation->kernel_outlived_block = operation->runner == executor->runner &&
                                       executor->runner->ops->state &&
                                       executor->runner->phase == RUNNER_IDLE;
    bool cut_short = operation->ladder.verdict != CELLKEEP_OUTCOME_OK ||
                     ending->outcome == CELLKEEP_OUTCOME_DIED;
    if (cut_short || undo_is_due(executor))
        runner_signal(operation->runner, STOP_SWEEP);
    else if (ending->outcome != CELLKEEP_OUTCOME_OK)
        place_mark(executor->place);
    else
        place_renew_mark(executor->place);
    operation->step = OPERATION_CLOSING;
    if (cut_short || ending->outcome != CELLKEEP_OUTCOME_OK)
        operation->deadline =
            clock_now() + WAIT_FOR_SWEEP + place_traits(executor->place)->network_margin;
    if (operation->deadline > operation->ladder.last_moment)
        operation->deadline = operation->ladder.last_moment;
}

static void begin_listing_changes(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    operation->step = OPERATION_TIDYING;
    operation->ended_at = clock_now();
    int64_t left = operation->ladder.last_moment - operation->ended_at;
    place_list_changes(executor->place, left);
    place_copy_back(executor->place);
    if (operation->ladder.verdict == CELLKEEP_OUTCOME_CANCELLED)
        operation->cancels = executor->cancels;
    operation->deadline =
        operation->ended_at + (left > WAIT_FOR_CHANGES         ? WAIT_FOR_CHANGES
                               : left > LEAST_WAIT_FOR_CHANGES ? left
                                                               : LEAST_WAIT_FOR_CHANGES);
}

/* A far end that lists the changes in time is there, and then the copy takes what it takes. */
static bool has_tidied(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct place *place = executor->place;
    if (place_is_listing_changes(place) && !loop_due(&executor->loop, operation->deadline))
        return false;
    if (place_is_listing_changes(place))
        place_cancel_transfer(place, true);
    else if (executor_is_cancelled(executor) &&
             loop_due(&executor->loop, operation->ended_at + LEAST_TIME_FOR_COPY))
        place_cancel_transfer(place, false);
    return !place_is_transferring(place);
}

void execute_advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct loop *loop = &executor->loop;
    if (operation->step == OPERATION_WAITING)
        send_when_ready(executor, now);
    if (operation->step == OPERATION_RUNNING && executor_await_runner(executor, now))
        begin_closing(executor);
    if (operation->step == OPERATION_CLOSING &&
        (now || ((place_has_caught_up(executor->place) || loop_due(loop, operation->deadline)) &&
                 undo_conclude_block(executor))))
        begin_listing_changes(executor);
    if (operation->step == OPERATION_TIDYING &&
        (now || (has_tidied(executor) && undo_has_marked(executor)))) {
        executor->replacing = !now && executor->runner->phase != RUNNER_IDLE;
        finish(executor, &operation->runner->ending);
    }
}
