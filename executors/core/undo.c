#include "executors/core/operations/block.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

/* For the block's processes to be gone, so that none writes over what is put back. */
#define WAIT_FOR_SWEEP (2 * SECOND)
#define WAIT_FOR_REOPENING (30 * SECOND)
/* After a cancel, the mark goes on without holding the result up. */
#define LEAST_TIME_FOR_MARK SECOND

bool undo_goes_by_files(const cellkeep_executor *executor)
{
    const struct operation *operation = &executor->operation;
    return workspace_undoes_files(executor->workspace) &&
           (operation->undo.role == UNDO_FOR_CHECKPOINT ||
            operation->undo.role == UNDO_FOR_ROLLBACK);
}

/* After a rollback; and at a start, since a fork's files are made in its place. */
static bool fill_callers_copy(cellkeep_executor *executor)
{
    struct undo *undo = &executor->operation.undo;
    if (!undo->has_concluded)
        workspace_copy_back(executor->workspace);
    undo->has_concluded = true;
    return !workspace_is_transferring(executor->workspace);
}

bool undo_prepare(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct place *place = executor->place;
    enum undo_role role = operation->undo.role;
    if (!workspace_undoes_files(executor->workspace) ||
        (role != UNDO_FOR_START && role != UNDO_FOR_BLOCK && role != UNDO_FOR_CHECKPOINT))
        return true;
    if (!operation->undo.has_marked_before)
        workspace_mark_files_between_blocks(executor->workspace);
    operation->undo.has_marked_before = true;
    if (workspace_is_keeping_files(executor->workspace) ||
        (role == UNDO_FOR_START && !fill_callers_copy(executor)))
        return false;
    AUTO_BUFFER news = BUFFER(16 * KIB);
    if (role == UNDO_FOR_START && place_has_caught_up(place))
        undo_tell_news(executor, &news);
    if (news.size)
        events_add(&executor->events, CELLKEEP_EVENT_PROGRESS, news.data + 1, news.size - 1);
    return true;
}

bool undo_refuses_block(const cellkeep_executor *executor, struct ending *ending)
{
    const char *gap = workspace_files_gap(executor->workspace);
    if (!gap || !block_run_of(&executor->operation)->block->atomic ||
        !cellkeep_options_flag(executor->options, CELLKEEP_OPTION_STRICT_ATOMIC))
        return false;
    *ending = (struct ending){.outcome = CELLKEEP_OUTCOME_ERROR,
                              .exit_code = 1,
                              .state = runner_untouched_state(executor->runner),
                              .refused = true,
                              .reason = "some files have no copy"};
    json_auto_t *error = json_pack("{ss so}", "ename", "Unprotected", "evalue",
                                   json_sprintf("An undo could not put back %s", gap));
    transcript_error(block_run_of(&executor->operation)->transcript, error);
    return true;
}

static void begin_step(struct operation *operation, int step)
{
    struct undo *undo = &operation->undo;
    struct ladder *ladder = &operation->ladder;
    int64_t now = clock_now(), spent = undo->step == UNDO_NOT_BEGUN ? 0 : now - undo->since;
    ladder->due += ladder->due == NEVER ? 0 : spent;
    ladder->last_moment += ladder->last_moment == NEVER ? 0 : spent;
    undo->spent += spent;
    undo->since = now;
    undo->step = step;
}

/* True once the files are back. */
static bool rewind_files(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct undo *undo = &operation->undo;
    struct place *place = executor->place;
    if (undo->step == UNDO_NOT_BEGUN) {
        undo->ran_out_of_memory =
            operation->step == OPERATION_CLOSING && place_ran_out_of_memory(place);
        if (operation->undo.role == UNDO_FOR_BLOCK)
            runner_signal(operation->runner, STOP_SWEEP);
        begin_step(operation, UNDO_SWEEPING);
    }
    int64_t margin = place_traits(place)->network_margin;
    if (undo->step == UNDO_SWEEPING &&
        (place_has_caught_up(place) ||
         loop_due(&executor->loop, undo->since + WAIT_FOR_SWEEP + margin))) {
        undo->ran_out_of_memory |= place_ran_out_of_memory(place);
        /* Over a link that is cut, the answer would only keep the result waiting. */
        bool is_cut_off = margin && !place_has_caught_up(place) && !operation->runner->awaits_files;
        if (!is_cut_off)
            workspace_rewind_files(executor->workspace, undo->label);
        begin_step(operation, UNDO_REWINDING);
    }
    if (undo->step == UNDO_REWINDING && !workspace_is_keeping_files(executor->workspace)) {
        undo->done = workspace_take_rewind(executor->workspace);
        begin_step(operation, UNDO_OVER);
    }
    return undo->step > UNDO_REWINDING;
}

bool undo_holds_runner(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct runner *runner = operation->runner;
    bool may_ask =
        workspace_undoes_files(executor->workspace) &&
        (operation->undo.role == UNDO_FOR_BLOCK || operation->undo.role == UNDO_FOR_ROLLBACK);
    if (!runner->awaits_files || !may_ask)
        return false;
    if (!rewind_files(executor))
        return true;
    runner->awaits_files = false;
    if (runner->phase == RUNNER_BUSY)
        runner->ops->state->files_are_back(runner);
    return false;
}

/* Files follow memory. Where there is none to go back to, a crash or an atomic failure decides. */
bool undo_is_due(const cellkeep_executor *executor)
{
    if (!workspace_undoes_files(executor->workspace))
        return false;
    const struct operation *operation = &executor->operation;
    const struct ending *ending = &operation->runner->ending;
    bool was_stopped = operation->ladder.verdict != CELLKEEP_OUTCOME_OK;
    if (operation->runner->ops->state && ending->state == CELLKEEP_STATE_KEPT)
        return false;
    if (block_run_of(operation)->block->atomic)
        return was_stopped || ending->outcome != CELLKEEP_OUTCOME_OK;
    return ending->outcome == CELLKEEP_OUTCOME_DIED &&
           (!was_stopped || ladder_has_killed(&operation->ladder) ||
            ending->state == CELLKEEP_STATE_LOST);
}

/* The kernel lives through a shell block, and may hold the inode of a file that is now another. */
static bool reopen_files(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct undo *undo = &operation->undo;
    struct runner *kernel = executor->runner;
    if (undo->step == UNDO_OVER) {
        if (operation->runner == kernel || kernel->phase != RUNNER_IDLE ||
            !executor_has_checkpoints(executor) ||
            !json_integer_value(json_object_get(undo->done, "put_back_count")))
            return true;
        kernel->ops->state->request(kernel, "cellkeep_reopen_request", json_object());
        begin_step(operation, UNDO_REOPENING);
    }
    if (kernel->phase == RUNNER_BUSY &&
        !loop_due(&executor->loop, undo->since + WAIT_FOR_REOPENING))
        return false;
    if (kernel->phase == RUNNER_BUSY)
        kernel->ops->abandon(kernel);
    struct ending *ending = &operation->runner->ending;
    json_t *missing = json_object_get(kernel->ops->state->answer(kernel), "not_restored");
    if (kernel->ending.state == CELLKEEP_STATE_LOST) {
        ending->state = CELLKEEP_STATE_LOST;
    } else if (json_is_array(missing)) {
        ending->state = CELLKEEP_STATE_RESTORED;
        ending_set_not_restored(ending, missing);
    }
    place_renew_mark(executor->place);
    begin_step(operation, UNDO_OVER);
    return true;
}

bool undo_conclude_block(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct undo *undo = &operation->undo;
    if (!workspace_undoes_files(executor->workspace))
        return true;
    if ((undo->step != UNDO_NOT_BEGUN || undo_is_due(executor)) &&
        (!rewind_files(executor) || !reopen_files(executor)))
        return false;
    operation->runner->waited += undo->spent;
    if (place_phase(executor->place) == PLACE_OPEN)
        workspace_mark_files(executor->workspace);
    return true;
}

bool undo_has_marked(cellkeep_executor *executor)
{
    const struct operation *operation = &executor->operation;
    return !workspace_is_keeping_files(executor->workspace) ||
           workspace_is_listing_changes(executor->workspace) ||
           (operation_is_cancelled(executor) &&
            loop_due(&executor->loop, block_run_of(operation)->ended_at + LEAST_TIME_FOR_MARK));
}

void undo_tell_of_rollback(cellkeep_executor *executor, json_t *answer, struct buffer *note)
{
    json_t *done = executor->operation.undo.done;
    if (!done)
        return;
    json_auto_t *copies = json_pack("{s[]}", "copy_problems");
    undo_tell(done, note);
    workspace_tell_of_removals(executor->workspace, note);
    workspace_tell_of_copies(executor->workspace, copies, note);
    if (answer && note->size) {
        undo_list_left(done, json_object_get(answer, "not_restored"));
        json_object_set(answer, "file_undo", done);
    }
}

/* What the kernel wrote as it woke must not pass for a change between blocks. */
static bool mark_after_rollback(cellkeep_executor *executor)
{
    struct undo *undo = &executor->operation.undo;
    if (!undo->has_marked_after && place_phase(executor->place) == PLACE_OPEN)
        workspace_mark_files(executor->workspace);
    undo->has_marked_after = true;
    return !workspace_is_keeping_files(executor->workspace);
}

bool undo_conclude_rollback(cellkeep_executor *executor, bool now)
{
    return now || executor->operation.undo.step == UNDO_NOT_BEGUN ||
           (rewind_files(executor) && fill_callers_copy(executor) && mark_after_rollback(executor));
}
