/* One block, from its submission to its result. */
#include "executors/core/operations/block.h"

#include "support/handles.h"

#include <stdio.h>
#include <string.h>

#define WAIT_FOR_SWEEP (400 * MILLISECOND)
/* For the list of changed files: at most, and when the block is out of time. */
#define WAIT_FOR_CHANGES (10 * SECOND)
#define LEAST_WAIT_FOR_CHANGES (40 * MILLISECOND)
/* A cancel that was meant for the block, and came too late, should not cost its files. */
#define LEAST_TIME_FOR_COPY SECOND

static void finish(cellkeep_executor *executor, struct ending *ending)
{
    cellkeep_event *done = executor->operation.done;
    if (!(done->result = block_result_make(executor, ending)))
        fail_memory(&done->error);
    ending_clear(ending);
    operation_finish(executor);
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
                 block_run_of(&executor->operation)->block->language, executor->runner->language);
    finish(executor, &ending);
}

static void send_when_ready(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct block_run *run = block_run_of(operation);
    const cellkeep_block *block = run->block;
    if (!cellkeep_executor_can_run(executor, block->language)) {
        finish_unrun(executor, CELLKEEP_OUTCOME_UNSUPPORTED);
        return;
    }
    if (now || operation_is_cancelled(executor)) {
        workspace_cancel_transfer(executor->workspace, false);
        finish_unrun(executor, CELLKEEP_OUTCOME_CANCELLED);
        return;
    }
    enum readiness readiness = preparation_advance(executor);
    if (readiness == FAILED)
        operation_finish(executor);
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
    steps_prepare_to_leave(executor);
    limits_begin_block(executor->limits);
    operation_hand_over(executor, runner, block->timeout);
    if (runner == executor->runner)
        tools_begin_block(executor);
    runner->ops->run(runner, block, run->transcript);
}

/* A block that is cut short or undone takes its processes with it. The supervisor's answer also
 * tells whether memory ran out, which is worth waiting for after any failure. */
static void begin_closing(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct block_run *run = block_run_of(operation);
    const struct ending *ending = &operation->runner->ending;
    /* Code that lost its tools to the deadline did not end by itself. */
    if (ending->stands && !executor->tool_calls.has_hung_up)
        operation->ladder.verdict = CELLKEEP_OUTCOME_OK;
    tool_calls_end_block(&executor->tool_calls);
    limits_end_block(executor->limits);
    place_take_late_output(executor->place, &executor->runner->earlier.text);
    transcript_take_earlier(run->transcript, &executor->runner->earlier);
    run->kernel_outlived_it = operation->runner == executor->runner &&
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
        run->deadline =
            clock_now() + WAIT_FOR_SWEEP + place_traits(executor->place)->network_margin;
    if (run->deadline > operation->ladder.last_moment)
        run->deadline = operation->ladder.last_moment;
}

static void begin_listing_changes(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct block_run *run = block_run_of(operation);
    operation->step = OPERATION_TIDYING;
    run->ended_at = clock_now();
    int64_t left = operation->ladder.last_moment - run->ended_at;
    workspace_list_changes(executor->workspace, left);
    workspace_copy_back(executor->workspace);
    if (operation->ladder.verdict == CELLKEEP_OUTCOME_CANCELLED)
        operation->cancels = executor->cancels;
    run->deadline = run->ended_at + (left > WAIT_FOR_CHANGES         ? WAIT_FOR_CHANGES
                                     : left > LEAST_WAIT_FOR_CHANGES ? left
                                                                     : LEAST_WAIT_FOR_CHANGES);
}

/* A far end that lists the changes in time is there, and then the copy takes what it takes. */
static bool has_tidied(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct block_run *run = block_run_of(operation);
    if (workspace_is_listing_changes(executor->workspace) &&
        !loop_due(&executor->loop, run->deadline))
        return false;
    if (workspace_is_listing_changes(executor->workspace))
        workspace_cancel_transfer(executor->workspace, true);
    else if (operation_is_cancelled(executor) &&
             loop_due(&executor->loop, run->ended_at + LEAST_TIME_FOR_COPY))
        workspace_cancel_transfer(executor->workspace, false);
    return !workspace_is_transferring(executor->workspace);
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct loop *loop = &executor->loop;
    if (operation->step == OPERATION_WAITING)
        send_when_ready(executor, now);
    if (operation->step == OPERATION_RUNNING && operation_await_runner(executor, now))
        begin_closing(executor);
    if (operation->step == OPERATION_CLOSING &&
        (now || ((place_has_caught_up(executor->place) ||
                  loop_due(loop, block_run_of(operation)->deadline)) &&
                 undo_conclude_block(executor))))
        begin_listing_changes(executor);
    if (operation->step == OPERATION_TIDYING &&
        (now || (has_tidied(executor) && undo_has_marked(executor)))) {
        executor->replacing = !now && executor->runner->phase != RUNNER_IDLE;
        finish(executor, &operation->runner->ending);
    }
}

static void free_run(void *state)
{
    AUTO_FREE struct block_run *run = state;
    cellkeep_block_free(run->block);
    transcript_free(run->transcript);
}

static const struct operation_type block_type = {advance, free_run, .runs_block = true};

cellkeep_status cellkeep_executor_begin_execute(cellkeep_executor *executor,
                                                const cellkeep_block *block, cellkeep_error **error)
{
    if (executor->started && block->atomic > 0 && !executor_can_be_atomic(executor))
        return fail(error, CELLKEEP_INVALID, "an atomic block needs the bundled Python kernel");
    if (executor->started &&
        cellkeep_options_flag(executor->options, CELLKEEP_OPTION_TEMPORARY_OUTPUT_DIR))
        TRY(output_dir_open_temporary(&executor->output_dir, place_private_folder(executor->place),
                                      error));
    if (executor->started)
        TRY(tools_listen(executor, error));
    AUTO(cellkeep_block) *own = block_copy(block);
    AUTO(transcript) *transcript = transcript_new(executor->options, &executor->output_dir,
                                                  &executor->events, executor->blocks + 1);
    if (!own || !transcript)
        return fail_memory(error);
    if (!*own->language)
        snprintf(own->language, sizeof own->language, "%s", executor->runner->language);
    if (own->timeout < 0)
        own->timeout = cellkeep_options_number(executor->options, CELLKEEP_OPTION_TIMEOUT);
    if (own->atomic < 0)
        own->atomic = cellkeep_options_flag(executor->options, CELLKEEP_OPTION_ATOMIC);
    struct block_run *run = malloc(sizeof *run);
    if (!run)
        return fail_memory(error);
    *run = (struct block_run){TAKE(own), TAKE(transcript)};
    TRY(operation_open(executor, &block_type, run, error));
    executor->operation.undo = (struct undo){.role = UNDO_FOR_BLOCK, .label = ""};
    executor->blocks++;
    return operation_launch(executor);
}

cellkeep_result *cellkeep_executor_execute(cellkeep_executor *executor, const cellkeep_block *block,
                                           cellkeep_error **error)
{
    cellkeep_result *result;
    cellkeep_executor_execute_all(executor, &block, 1, false, &result, error);
    return result;
}

cellkeep_result *cellkeep_executor_run(cellkeep_executor *executor, const char *code,
                                       cellkeep_error **error)
{
    AUTO(cellkeep_block) *block = cellkeep_block_new(NULL, code, strlen(code), error);
    return block ? cellkeep_executor_execute(executor, block, error) : NULL;
}

cellkeep_status cellkeep_executor_execute_all(cellkeep_executor *executor,
                                              const cellkeep_block *const *blocks, size_t count,
                                              bool keep_going, cellkeep_result **results,
                                              cellkeep_error **error)
{
    unsigned cancels = executor->cancels;
    for (size_t i = 0; i < count; i++)
        results[i] = NULL;
    for (size_t i = 0; i < count; i++) {
        cellkeep_status status = cellkeep_executor_begin_execute(executor, blocks[i], error);
        /* A cancel that falls between two blocks is still meant for the list. */
        if (status == CELLKEEP_OK && executor->cancels != cancels)
            cellkeep_executor_cancel(executor);
        AUTO(cellkeep_event) *done = operation_complete(executor, &status, error);
        if (!done)
            return status;
        results[i] = cellkeep_event_take_result(done);
        if (executor->cancels != cancels ||
            (!keep_going && cellkeep_result_outcome(results[i]) != CELLKEEP_OUTCOME_OK))
            break;
    }
    return CELLKEEP_OK;
}
