/* Turns how a block ended into its result, and into the line that tells a model. */
#include "executors/core/operations/block.h"
#include "executors/core/operations/shared.h"
#include "executors/core/server_tools.h"

#include "executors/model/provenance.h"
#include "executors/model/result.h"
#include "executors/model/variable_changes.h"
#include "support/json.h"

#include <signal.h>
#include <stdio.h>

#define EXIT_TIMEOUT 124
#define EXIT_CANCELLED 125
#define MAX_NAMED 8

static void add_missing(struct buffer *note, const struct ending *ending)
{
    const json_t *missing = json_object_get(ending->fields, "not_restored");
    size_t count = json_array_size(missing);
    for (size_t i = 0; i < count && i < MAX_NAMED; i++)
        buffer_printf(note, "%s%.120s",
                      i ? ", " : " Not restored: ", json_string_value(json_array_get(missing, i)));
    if (count > MAX_NAMED)
        buffer_printf(note, " and %zu more", count - MAX_NAMED);
    if (count)
        buffer_add(note, ".");
}

static void add_reason(struct buffer *note, const struct ending *ending)
{
    buffer_printf(note, *ending->reason ? " (%s)." : ".%s", ending->reason);
}

static void add_remedy(struct buffer *note, const struct checkpoint_gap *gap)
{
    if (*gap->remedy)
        buffer_printf(note, " %s.", gap->remedy);
}

/* Only a change is news. Where there are no checkpoints at all, the caller has chosen that. */
static void tell_gap(struct buffer *note, cellkeep_executor *executor, const struct ending *ending)
{
    struct checkpoint_gap *gap = &executor->runner->gap;
    bool has_gap = *gap->cause;
    if (has_gap == gap->was_told ||
        !cellkeep_options_flag(executor->options, CELLKEEP_OPTION_CHECKPOINTS))
        return;
    gap->was_told = has_gap;
    if (!has_gap && ending->state != CELLKEEP_STATE_LOST) {
        buffer_add(note, " Checkpoints are being taken again.");
    } else if (has_gap && !ending->refused) {
        buffer_printf(
            note,
            " From here on there is no checkpoint, and a crash would lose all variables (%s).",
            gap->cause);
        add_remedy(note, gap);
    }
}

static void tell_before(struct buffer *note, struct ending *before, struct ending *ending)
{
    buffer_printf(note, " Before this block: %s", before->cause);
    if (before->state == CELLKEEP_STATE_LOST) {
        buffer_add(note, " All earlier variables are gone");
        add_reason(note, before);
        buffer_add(note, before->advice);
        ending->state = CELLKEEP_STATE_LOST;
    } else {
        buffer_add(note, " Its variables were restored.");
        add_missing(note, before);
        if (!json_array_size(json_object_get(ending->fields, "not_restored")))
            ending_set_field(ending, "not_restored",
                             json_object_get(before->fields, "not_restored"));
    }
    ending_clear(before);
}

/* A kernel may be lost while the block's files are listed or copied, with the block's variables. */
static bool has_lost_kernel_since(const cellkeep_executor *executor)
{
    return block_run_of(&executor->operation)->kernel_outlived_it &&
           executor->runner->phase == RUNNER_DOWN && *executor->runner->before.cause;
}

static void tell_after(struct buffer *note, const cellkeep_executor *executor,
                       struct ending *ending)
{
    struct ending *loss = &executor->runner->before;
    if (!has_lost_kernel_since(executor))
        return;
    buffer_printf(note, " After this block: %s", loss->cause);
    ending->state = CELLKEEP_STATE_LOST;
    *ending->reason = '\0';
    ending_clear(loss);
}

static void tell_cause(struct buffer *note, const struct operation *operation,
                       const struct ending *ending)
{
    const struct ladder *ladder = &operation->ladder;
    if (ladder->verdict == CELLKEEP_OUTCOME_OK) {
        buffer_printf(note, *ending->cause ? " %s" : "%s", ending->cause);
        return;
    }
    if (ladder->verdict == CELLKEEP_OUTCOME_TIMEOUT)
        buffer_printf(note, " The block timed out after %g s",
                      block_run_of(operation)->block->timeout);
    else
        buffer_add(note, " The block was cancelled");
    buffer_add(note, !operation->runner      ? " before it began."
                     : ending->still_running ? ", but is still running in the attached kernel."
                     : ladder_has_killed(ladder) && ending->outcome == CELLKEEP_OUTCOME_DIED
                         ? " and was killed."
                         : " and was interrupted.");
}

static void tell_state(struct buffer *note, const cellkeep_executor *executor,
                       const struct ending *ending, cellkeep_outcome outcome)
{
    const struct operation *operation = &executor->operation;
    bool meant_to_undo = block_run_of(operation)->block->atomic &&
                         operation->runner == executor->runner && outcome != CELLKEEP_OUTCOME_OK;
    if (ending->refused) {
        buffer_add(note, " The block was not run, since it could not have been undone");
        add_reason(note, ending);
        add_remedy(note, &executor->runner->gap);
    } else if (ending->state == CELLKEEP_STATE_RESTORED) {
        buffer_printf(note, " Variables are restored to how they were before this block%s.",
                      operation->undo.done ? "" : "; files are not");
        add_missing(note, ending);
    } else if (ending->state == CELLKEEP_STATE_LOST) {
        buffer_add(note, " All variables and imports are lost");
        add_reason(note, ending);
    } else if (operation->undo.done) {
        buffer_add(note, ending->state == CELLKEEP_STATE_KEPT ? " Variables are kept." : "");
    } else if (meant_to_undo) {
        buffer_add(note, " The block was not undone, and its changes remain");
        add_reason(note, ending);
    } else if (outcome > CELLKEEP_OUTCOME_ERROR) {
        buffer_add(note, ending->state == CELLKEEP_STATE_KEPT ? " Variables are kept."
                                                              : " Files are kept.");
    }
}

static bool seems_cut_off(const cellkeep_executor *executor)
{
    static const char *const failures[] = {"Temporary failure in name resolution",
                                           "Temporary failure resolving", "Network is unreachable",
                                           "Could not resolve host"};
    struct transcript *transcript = block_run_of(&executor->operation)->transcript;
    if (!place_traits(executor->place)->is_offline)
        return false;
    for (size_t i = 0; i < COUNT(failures); i++)
        if (transcript_mentions(transcript, failures[i]))
            return true;
    /* With a proxy to go through, pip means what it says. */
    return !cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_ALLOW_HOST) &&
           transcript_mentions(transcript, "No matching distribution found");
}

static void tell_memory(struct buffer *note, const cellkeep_executor *executor,
                        const struct ending *ending)
{
    const struct place_traits *place = place_traits(executor->place);
    if (limits_tell_of_memory(executor->limits, ending->exit_code, note))
        return;
    /* On the host the count covers other programs too, so only a SIGKILL is put down to it. */
    if ((place_ran_out_of_memory(executor->place) || executor->operation.undo.ran_out_of_memory) &&
        (ending->signal == SIGKILL || (place->has_own_memory && ending->exit_code))) {
        buffer_add(note, " It ran out of memory");
        if (place->memory_limit)
            buffer_printf(note, " (the limit is %lld MiB; see --memory)",
                          place->memory_limit >> 20);
        buffer_add(note, ".");
    }
}

static void tell_limits(struct buffer *note, const cellkeep_executor *executor,
                        const struct ending *ending)
{
    const struct runner *runner = executor->operation.runner;
    if (!runner)
        return;
    tell_memory(note, executor, ending);
    struct transcript *transcript = block_run_of(&executor->operation)->transcript;
    bool had_no_room = ending->exit_code == 128 + SIGXFSZ ||
                       (ending->exit_code && transcript_mentions(transcript, "File too large"));
    limits_tell_of_disk(executor->limits, ending->exit_code, had_no_room, note);
    place_tell_of_network(executor->place, runner->began_at, seems_cut_off(executor), note);
}

/* What became of the block's own changes, whatever was lost before it. */
static const char *name_effect(const struct operation *operation, const struct ending *ending)
{
    if (!operation->runner || ending->refused)
        return "not-run";
    bool is_undone = operation->undo.done && ending->state != CELLKEEP_STATE_LOST &&
                     !json_text_or(operation->undo.done, "problem", NULL);
    return ending->state == CELLKEEP_STATE_RESTORED || is_undone ? "undone"
           : ending->state == CELLKEEP_STATE_LOST                ? "lost"
                                                                 : "kept";
}

/* The kernel tells what the block's code did, which a restore or a loss has since taken away. */
static void withdraw_changes(json_t *fields, cellkeep_state state)
{
    json_auto_t *none = json_pack("{si}", "changes_omitted", 0);
    variable_changes_set_fields(fields, state == CELLKEEP_STATE_RESTORED ? none : NULL);
}

cellkeep_result *block_result_make(cellkeep_executor *executor, struct ending *ending)
{
    const struct operation *operation = &executor->operation;
    struct ending *before = &executor->runner->before;
    cellkeep_outcome verdict = operation->ladder.verdict;
    cellkeep_outcome outcome = verdict != CELLKEEP_OUTCOME_OK ? verdict : ending->outcome;
    int exit_code = verdict == CELLKEEP_OUTCOME_TIMEOUT     ? EXIT_TIMEOUT
                    : verdict == CELLKEEP_OUTCOME_CANCELLED ? EXIT_CANCELLED
                                                            : ending->exit_code;
    size_t parent = has_lost_kernel_since(executor) ? executor->steps.present
                                                    : cellkeep_executor_step(executor);
    AUTO_BUFFER note = BUFFER(16 * KIB);
    tell_cause(&note, operation, ending);
    tell_limits(&note, executor, ending);
    tell_after(&note, executor, ending);
    const char *effect = name_effect(operation, ending);
    if (ending->state == CELLKEEP_STATE_RESTORED || ending->state == CELLKEEP_STATE_LOST)
        withdraw_changes(ending->fields, ending->state);
    if (!*before->cause || before->state != CELLKEEP_STATE_LOST ||
        ending->state == CELLKEEP_STATE_RESTORED)
        tell_state(&note, executor, ending, outcome);
    if (operation->undo.done)
        undo_tell(operation->undo.done, &note);
    if (ending->state == CELLKEEP_STATE_RESTORED || ending->state == CELLKEEP_STATE_LOST)
        tool_log_tell(&executor->tool_calls.log, &note);
    buffer_add(&note, ending->advice);
    if (*before->cause)
        tell_before(&note, before, ending);
    if (ending->state == CELLKEEP_STATE_LOST)
        steps_tell_of_latest(executor, &note);
    resume_tell(executor, &note);
    server_tools_tell_missing(executor->server_tools, &note);
    tell_gap(&note, executor, ending);
    undo_tell_news(executor, &note);
    json_t *fields = result_fields_new(executor->blocks, block_run_of(operation)->block->language);
    if (operation->runner)
        workspace_tell_of_copies(executor->workspace, fields, &note);
    if (note.size)
        transcript_note(block_run_of(operation)->transcript, note.data + 1);

    json_object_set_new(fields, "status", json_string(cellkeep_outcome_name(outcome)));
    json_object_set_new(fields, "exit_code", json_integer(exit_code));
    json_object_set_new(fields, "state", json_string(cellkeep_state_name(ending->state)));
    json_object_set_new(fields, "effect", json_string(effect));
    json_object_set_new(fields, "exited", json_false());
    if (executor_unprotected(executor))
        json_object_set_new(fields, "unprotected", json_string(executor_unprotected(executor)));
    json_object_update(fields, ending->fields);
    provenance_check(fields, place_folder(executor->place, WORK_FOLDER));
    tool_log_take(&executor->tool_calls.log, fields);
    transcript_finish(block_run_of(operation)->transcript, fields);
    if (outcome != CELLKEEP_OUTCOME_ERROR)
        json_object_set(fields, "error", json_null());
    if (operation->runner) {
        const struct runner *runner = operation->runner;
        int64_t duration = block_run_of(operation)->ended_at - runner->began_at - runner->waited;
        json_object_set_new(fields, "duration_ms", result_milliseconds(duration));
        workspace_take_changes(executor->workspace, fields);
        file_history_add_block(&executor->file_history, fields);
    }
    undo_set_fields(executor, fields);
    steps_add_block(executor, block_run_of(operation)->block, parent, fields);
    return result_new(fields);
}
