/* What each kind of call has the executor do, and what that changes in the session. */
#include "sessions/private.h"

#include "support/bell.h"
#include "support/handles.h"
#include "support/loop.h"

#include <fcntl.h>
#include <string.h>

cellkeep_status operation_begin(struct session *session, struct call *call, cellkeep_error **error)
{
    if (call->handlers && call->handlers->prepare)
        TRY(call->handlers->prepare(call, session, error));
    if (call->operation == CALL_CLOSE && !session->is_asleep)
        TRY(saving_prepare_to_forget(session, error));
    if (call->fork)
        TRY(saving_claim_for_fork(call->fork, error));
    LOCK_SCOPE(&session->executor_lock);
    cellkeep_executor *executor = session->executor;
    switch (call->operation) {
    case CALL_START:
        return cellkeep_executor_begin_start(executor, error);
    case CALL_EXECUTE:
        return cellkeep_executor_begin_execute(executor, call->block, error);
    case CALL_QUERY:
        return cellkeep_executor_begin_query(executor, call->query, call->text, call->cursor,
                                             error);
    case CALL_RESTART:
        TRY(cellkeep_executor_begin_restart(executor, error));
        /* The variables go even if no new kernel comes up. */
        record_add(&session->record, RECORD_RESTART, "");
        break;
    case CALL_FORK:
        if (!call->fork)
            return fail(error, CELLKEEP_INVALID, "no session was opened for the fork");
        return cellkeep_executor_begin_fork(executor, error);
    case CALL_PUT_FILE:
        return cellkeep_executor_begin_put_file(executor, call->local_path, call->path, error);
    case CALL_GET_FILE:
        return cellkeep_executor_begin_get_file(executor, call->path, call->local_path, error);
    case CALL_LIST_FILES:
        return cellkeep_executor_begin_list_files(executor, call->path, error);
    case CALL_SET_VALUE:
        return cellkeep_executor_begin_set_value(executor, call->text, &call->value,
                                                 &call->value_size, 1, call->timeout, error);
    case CALL_GET_VALUE:
        return cellkeep_executor_begin_get_value(executor, call->text, call->timeout, error);
    case CALL_SAVE:
        return saving_begin(session, call, error);
    case CALL_RESUME:
        return cellkeep_executor_begin_resume(executor, call->local_path, error);
    case CALL_CLOSE:
        return cellkeep_executor_begin_stop(executor, error);
    case CALL_STOP:
    case CALL_HANDLER_ONLY:
    case CALL_BACKGROUND:
    case CALL_WAIT:
    case CALL_INTERRUPT:
        break;
    }
    return CELLKEEP_OK;
}

static void open_work_dir(struct session *session)
{
    LOCK_SCOPE(&session->executor_lock);
    const char *path = cellkeep_executor_work_dir(session->executor);
    if (session->work_dir < 0 && path)
        session->work_dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void end_start(struct session *session)
{
    open_work_dir(session);
    const char *preload =
        cellkeep_options_text(session->sessions->options, CELLKEEP_OPTION_PRELOAD);
    if (preload && *preload && !session->record.size)
        record_add_preload(&session->record, preload);
    LOCK_SCOPE(&session->sessions->lock);
    session->is_started = true;
    session->is_asleep = false;
}

static void end_resume(struct session *session, const struct call *call, const cellkeep_event *done)
{
    saving_end_resume(session, call->local_path, done);
    end_start(session);
}

static void end_close(struct session *session)
{
    close_descriptor(&session->work_dir);
    if (!session->is_asleep) {
        record_clear(&session->record);
        saving_forget(session);
    }
    LOCK_SCOPE(&session->sessions->lock);
    session->is_started = false;
    session->blocks = session->is_asleep ? session->blocks : 0;
}

static char *end_block(struct session *session, const struct call *call, cellkeep_event *done)
{
    AUTO(cellkeep_result) *result = cellkeep_event_take_result(done);
    char *json = cellkeep_result_to_json(result);
    record_add_block(&session->record, call->block, json, json ? strlen(json) : 0);
    if (result && cellkeep_result_state(result) == CELLKEEP_STATE_LOST)
        free(TAKE(session->origin));
    LOCK_SCOPE(&session->sessions->lock);
    session->blocks++;
    return json;
}

static void end_query(struct session *session, const struct call *call)
{
    if (call->query == CELLKEEP_QUERY_CHECKPOINT)
        record_add(&session->record, RECORD_CHECKPOINT, call->text);
    else if (call->query == CELLKEEP_QUERY_ROLLBACK)
        record_add(&session->record, RECORD_ROLLBACK, call->text);
}

/* The new session's thread does nothing until this has filled the session, or given up on it. */
static void end_fork(struct session *source, struct session *fork, cellkeep_event *done)
{
    cellkeep_executor *executor = done ? cellkeep_event_take_executor(done) : NULL;
    if (executor) {
        pthread_mutex_lock(&fork->executor_lock);
        fork->executor = executor;
        pthread_mutex_unlock(&fork->executor_lock);
        open_work_dir(fork);
        record_copy(&fork->record, &source->record);
    } else {
        session_stop(fork);
    }
    LOCK_SCOPE(&source->sessions->lock);
    fork->awaits_fork = false;
    fork->is_started = executor != NULL;
    fork->blocks = source->blocks;
    fork->last_used = clock_now();
    bell_ring(fork->bell);
}

char *operation_end(struct session *session, struct call *call, cellkeep_event *done)
{
    if (call->fork)
        end_fork(session, call->fork, done);
    else if (done && call->operation == CALL_START && !call->local_path)
        end_start(session);
    else if (done && call->operation == CALL_RESUME)
        end_resume(session, call, done);
    else if (done && call->operation == CALL_CLOSE)
        end_close(session);
    else if (done && call->operation == CALL_QUERY)
        end_query(session, call);
    else if (done && call->operation == CALL_SET_VALUE)
        record_add_value(&session->record, call->text, call->value, call->value_size);
    else if (done && call->operation == CALL_EXECUTE)
        return end_block(session, call, done);
    return NULL;
}
