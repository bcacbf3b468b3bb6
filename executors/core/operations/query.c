/* Queries, among them those on checkpoints. They have a block's deadline and stop ladder. */
#include "executors/runners/kernel/query.h"
#include "executors/core/operations/shared.h"
#include "support/handles.h"
#include "support/json.h"

#include <string.h>

static void follow_checkpoints(cellkeep_executor *executor)
{
    const struct undo *undo = &executor->operation.undo;
    struct workspace *workspace = executor->workspace;
    if (undo->role == UNDO_FOR_CHECKPOINT && workspace_undoes_files(workspace))
        workspace_name_files(workspace, undo->label);
    else if (undo->role == UNDO_FOR_CHECKPOINT)
        file_history_name(&executor->file_history, undo->label);
    else if (undo->role == UNDO_FOR_DROP && workspace_undoes_files(workspace))
        workspace_forget_files(workspace, undo->label);
    else if (undo->role == UNDO_FOR_DROP)
        file_history_forget(&executor->file_history, undo->label);
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    const struct query *query = operation->state;
    cellkeep_event *done = operation->done;
    if (operation->step == OPERATION_WAITING && operation->undo.role == UNDO_FOR_CHECKPOINT)
        json_object_set_new(query->content, "step",
                            json_integer((json_int_t)cellkeep_executor_step(executor)));
    if (request_advance(executor, query, now, &done->text) == NOT_YET)
        return;
    if (done->text)
        follow_checkpoints(executor);
    done->size = done->text ? strlen(done->text) : 0;
    operation_finish(executor);
}

static const struct operation_type query_type = {advance, query_free};

static enum undo_role undo_role_of(cellkeep_query query)
{
    return query == CELLKEEP_QUERY_CHECKPOINT        ? UNDO_FOR_CHECKPOINT
           : query == CELLKEEP_QUERY_DROP_CHECKPOINT ? UNDO_FOR_DROP
                                                     : UNDO_FOR_NOTHING;
}

cellkeep_status cellkeep_executor_begin_query(cellkeep_executor *executor, cellkeep_query query,
                                              const char *text, size_t cursor,
                                              cellkeep_error **error)
{
    if (query == CELLKEEP_QUERY_HISTORY)
        return history_begin(executor, error);
    if (!executor->runner->ops->state)
        return fail(error, CELLKEEP_UNSUPPORTED, "a command executor has no kernel to ask");
    if (!executor->started)
        return operation_open(executor, &query_type, NULL, error);
    AUTO(cellkeep_error) *cause = NULL;
    struct query *made = query_new(query, text, cursor, executor_has_checkpoints(executor), &cause);
    if (!made)
        return fail_with(error, &cause);
    if (query == CELLKEEP_QUERY_ROLLBACK || query == CELLKEEP_QUERY_ROLLBACK_TO_STEP)
        return rollback_begin(executor, made, error);
    const char *label = json_text_or(made->content, "label", "");
    TRY(operation_open(executor, &query_type, made, error));
    if (query == CELLKEEP_QUERY_WIDGETS && *text)
        steps_note_alteration(executor);
    struct operation *operation = &executor->operation;
    operation->undo = (struct undo){.role = undo_role_of(query), .label = label};
    if (!undo_goes_by_files(executor))
        operation->preparation.copy_in = COPY_DONE;
    return operation_launch(executor);
}

char *cellkeep_executor_query(cellkeep_executor *executor, cellkeep_query query, const char *text,
                              size_t cursor, cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_query(executor, query, text, cursor, error);
    return operation_await_text(executor, begun, error);
}
