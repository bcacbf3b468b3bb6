/* Going back to a step or a named checkpoint. The step that is left stays, to be returned to. */
#include "executors/core/operations/shared.h"
#include "executors/runners/kernel/query.h"
#include "support/handles.h"
#include "support/json.h"

#include <string.h>

struct rollback {
    struct query *query;
    /* NULL for a step. */
    const char *label;
    size_t step, left;
    char step_label[STEP_LABEL_SIZE];
    /* The kernel's, once it has gone back. */
    json_t *answer;
};

static enum readiness prepare(cellkeep_executor *executor, bool now)
{
    struct rollback *rollback = executor->operation.state;
    enum readiness readiness = request_prepare(executor, now);
    if (readiness != READY)
        return readiness;
    if (!rollback->label &&
        steps_check_held(executor, rollback->step, &executor->operation.done->error))
        return FAILED;
    rollback->left = cellkeep_executor_step(executor);
    steps_prepare_to_leave(executor);
    return READY;
}

static void arrive(cellkeep_executor *executor)
{
    struct rollback *rollback = executor->operation.state;
    if (rollback->label)
        rollback->step = (size_t)json_integer_value(json_object_get(rollback->answer, "step"));
    executor->steps.present = rollback->step <= executor->blocks ? rollback->step : 0;
    /* The kernel has a known state again. */
    ending_clear(&executor->runner->before);
    *executor->runner->gap.cause = '\0';
}

static enum readiness ask_kernel(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct rollback *rollback = operation->state;
    enum readiness readiness =
        operation->step == OPERATION_WAITING ? prepare(executor, now) : READY;
    AUTO_FREE char *reply = NULL;
    if (readiness == READY)
        readiness = request_advance(executor, rollback->query, now, &reply);
    if (readiness == NOT_YET)
        return NOT_YET;
    json_decref(TAKE(executor->runner->leaves));
    operation->step = OPERATION_CLOSING;
    if (reply && (rollback->answer = json_read(reply, strlen(reply), NULL)))
        arrive(executor);
    else if (reply)
        fail_memory(&operation->done->error);
    else if (!rollback->label)
        request_explain_refused_step(executor, rollback->step);
    return readiness;
}

static void make_answer(cellkeep_executor *executor)
{
    struct rollback *rollback = executor->operation.state;
    cellkeep_event *done = executor->operation.done;
    json_t *answer = rollback->answer;
    AUTO_BUFFER note = BUFFER(64 * KIB);
    undo_tell_of_rollback(executor, answer, &note);
    if (!answer) {
        AUTO(cellkeep_error) *cause = TAKE(done->error);
        fail(&done->error, cellkeep_error_status(cause), "%s%s", cellkeep_error_message(cause),
             buffer_text(&note));
        return;
    }
    if (executor->steps.is_altered)
        buffer_printf(&note, " What was set since the return to step %zu is not kept with it.",
                      rollback->left);
    executor->steps.is_altered = false;
    if (!workspace_undoes_files(executor->workspace))
        file_history_tell(&executor->file_history, rollback->label, rollback->step, &note);
    json_object_set_new(answer, "step", json_integer((json_int_t)executor->steps.present));
    json_object_set_new(answer, "left", json_integer((json_int_t)rollback->left));
    json_object_set_new(answer, "left_is_held",
                        json_boolean(steps_is_held(executor, rollback->left)));
    if (note.size)
        json_object_set_new(answer, "note", json_from_bytes(note.data + 1, note.size - 1));
    if (!(done->text = json_to_text(answer)))
        fail_memory(&done->error);
    done->size = done->text ? strlen(done->text) : 0;
}

static void advance(cellkeep_executor *executor, bool now)
{
    if (executor->operation.step != OPERATION_CLOSING && ask_kernel(executor, now) == NOT_YET)
        return;
    if (!undo_conclude_rollback(executor, now))
        return;
    make_answer(executor);
    operation_finish(executor);
}

static void free_rollback(void *state)
{
    AUTO_FREE struct rollback *rollback = state;
    query_free(rollback->query);
    json_decref(rollback->answer);
}

static const struct operation_type rollback_type = {advance, free_rollback};

cellkeep_status rollback_begin(cellkeep_executor *executor, struct query *query,
                               cellkeep_error **error)
{
    struct rollback *rollback = malloc(sizeof *rollback);
    if (!rollback) {
        query_free(query);
        return fail_memory(error);
    }
    *rollback = (struct rollback){
        .query = query,
        .label = json_text_or(query->content, "label", NULL),
        .step = (size_t)json_integer_value(json_object_get(query->content, "step")),
    };
    step_label_make(rollback->step_label, rollback->step);
    TRY(operation_open(executor, &rollback_type, rollback, error));
    struct operation *operation = &executor->operation;
    operation->undo =
        (struct undo){.role = UNDO_FOR_ROLLBACK,
                      .label = rollback->label ? rollback->label : rollback->step_label};
    if (!undo_goes_by_files(executor))
        operation->preparation.copy_in = COPY_DONE;
    return operation_launch(executor);
}
