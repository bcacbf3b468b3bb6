/* Queries, among them those on checkpoints. They have a block's deadline and stop ladder. */
#include "executors/runners/kernel/query.h"
#include "executors/core/executor.h"
#include "support/json.h"

#include <string.h>

static void free_query(void *query)
{
    query_clear(query);
    free(query);
}

static void tell_of_files_left(cellkeep_executor *executor)
{
    cellkeep_event *done = executor->operation.done;
    AUTO_BUFFER note = BUFFER(64 * KIB);
    file_history_tell(&executor->file_history, executor->operation.undo.label, &note);
    json_auto_t *answer = note.size ? json_read(done->text, strlen(done->text), NULL) : NULL;
    if (!answer)
        return;
    json_object_set_new(answer, "note", json_from_bytes(note.data + 1, note.size - 1));
    char *text = json_to_text(answer);
    if (text) {
        free(done->text);
        done->text = text;
    }
}

static void follow_checkpoints(cellkeep_executor *executor)
{
    const struct undo *undo = &executor->operation.undo;
    if (undo->role == UNDO_FOR_CHECKPOINT)
        file_history_name(&executor->file_history, undo->label);
    else if (undo->role == UNDO_FOR_DROP)
        file_history_forget(&executor->file_history, undo->label);
    else if (undo->role == UNDO_FOR_ROLLBACK)
        tell_of_files_left(executor);
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    cellkeep_event *done = operation->done;
    if (operation->step != OPERATION_CLOSING) {
        enum readiness readiness = request_advance(executor, operation->state, now, &done->text);
        if (readiness == NOT_YET)
            return;
        /* A rollback gives the kernel a known state again. */
        if (readiness == READY && operation->undo.role == UNDO_FOR_ROLLBACK) {
            ending_clear(&executor->runner->before);
            *executor->runner->gap.cause = '\0';
        }
    }
    if (!undo_conclude_query(executor, now))
        return;
    if (done->text && !workspace_undoes_files(executor->workspace))
        follow_checkpoints(executor);
    done->size = done->text ? strlen(done->text) : 0;
    operation_finish(executor);
}

static const struct operation_type query_type = {advance, free_query};

static enum undo_role undo_role_of(cellkeep_query query)
{
    return query == CELLKEEP_QUERY_CHECKPOINT        ? UNDO_FOR_CHECKPOINT
           : query == CELLKEEP_QUERY_ROLLBACK        ? UNDO_FOR_ROLLBACK
           : query == CELLKEEP_QUERY_DROP_CHECKPOINT ? UNDO_FOR_DROP
                                                     : UNDO_FOR_NOTHING;
}

cellkeep_status cellkeep_executor_begin_query(cellkeep_executor *executor, cellkeep_query query,
                                              const char *text, size_t cursor,
                                              cellkeep_error **error)
{
    if (!executor->runner->ops->state)
        return fail(error, CELLKEEP_UNSUPPORTED, "a command executor has no kernel to ask");
    AUTO_FREE struct query *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(error);
    if (executor->started)
        TRY(query_make(made, query, text, cursor, executor_has_checkpoints(executor), error));
    const char *label = json_text_or(made->content, "label", "");
    TRY(operation_open(executor, &query_type, TAKE(made), error));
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
