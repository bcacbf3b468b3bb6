/* What each kind of call has the executor do, and what that changes in the session. */
#include "sessions/private.h"

#include "sessions/record_export.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/loop.h"

#include <fcntl.h>
#include <string.h>

static void open_work_dir(struct session *session)
{
    LOCK_SCOPE(&session->executor_lock);
    const char *path = cellkeep_executor_work_dir(session->executor);
    if (session->work_dir < 0 && path)
        session->work_dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void note_start(struct session *session)
{
    open_work_dir(session);
    const char *preload = cellkeep_options_text(session_options(session), CELLKEEP_OPTION_PRELOAD);
    if (preload && *preload && !session->record.size)
        record_add_preload(&session->record, preload);
    saving_end_start(session);
    LOCK_SCOPE(&session->sessions->lock);
    session_note(session, ON_STARTED);
}

static void end_close(struct session *session)
{
    bool sleeps = life_of(session)->is_in_store;
    close_descriptor(&session->work_dir);
    if (!sleeps) {
        scene_begin_again(&session->scene);
        record_clear(&session->record);
        scene_begin_again(&session->scene);
        saving_forget(session);
    }
    LOCK_SCOPE(&session->sessions->lock);
    session_note(session, ON_EXECUTOR_STOPPED);
    if (!sleeps)
        session->blocks = 0;
}

static char *end_block(struct session *session, const struct call *call, cellkeep_event *done)
{
    AUTO(cellkeep_result) *result = cellkeep_event_take_result(done);
    char *json = cellkeep_result_to_json(result);
    if (call->is_persons && result)
        scene_note_persons_step(&session->scene, cellkeep_result_index(result));
    record_add_block(&session->record, call->block, json, json ? strlen(json) : 0);
    if (result && cellkeep_result_state(result) == CELLKEEP_STATE_LOST) {
        free(TAKE(session->origin));
        autosaving_end(session, true);
        autosaving_note_call(session, call);
    }
    /* The result of one in the background may never be read. */
    if (!call->is_persons && !call->cancelled && !call->is_in_background)
        json = deeds_add_to_result(session, json);
    LOCK_SCOPE(&session->sessions->lock);
    session->blocks++;
    return json;
}

/* The new session's thread does nothing until this has filled the session, or given up on it. */
static void end_fork(struct session *source, const struct call *call, cellkeep_event *done)
{
    struct session *fork = call->fork;
    cellkeep_executor *executor = done ? cellkeep_event_take_executor(done) : NULL;
    if (executor) {
        pthread_mutex_lock(&fork->executor_lock);
        fork->executor = executor;
        pthread_mutex_unlock(&fork->executor_lock);
        fork->scene.step = cellkeep_executor_step(executor);
        open_work_dir(fork);
        record_copy(&fork->record, &source->record);
        if (cellkeep_executor_step(executor) != cellkeep_executor_step(source->executor))
            record_add_step(&fork->record, cellkeep_executor_step(executor));
        if (call->seeds_fork)
            record_add_seed(&fork->record, call->seed);
        autosaving_note_change(fork, source->blocks);
    } else {
        session_stop(fork);
    }
    LOCK_SCOPE(&source->sessions->lock);
    session_note(fork, executor ? ON_STARTED : ON_LEFT_UNFORKED);
    fork->blocks = source->blocks;
    fork->last_used = clock_now();
    bell_ring(fork->bell);
}

static cellkeep_status begin_restart(struct session *session, cellkeep_error **error)
{
    TRY(cellkeep_executor_begin_restart(session->executor, error));
    /* The variables go even if no new kernel comes up. */
    record_add(&session->record, RECORD_RESTART, "");
    return CELLKEEP_OK;
}

static cellkeep_status begin_on_files(cellkeep_executor *executor, const struct call *call,
                                      cellkeep_error **error)
{
    const struct file_arguments *file = &call->file;
    if (call->operation == CALL_PUT_FILE)
        return cellkeep_executor_begin_put_file(executor, file->local_path, file->path, error);
    if (call->operation == CALL_GET_FILE)
        return cellkeep_executor_begin_get_file(executor, file->path, file->local_path, error);
    return cellkeep_executor_begin_list_files(executor, file->path, error);
}

static cellkeep_status begin_export(struct session *session, struct call *call,
                                    cellkeep_error **error)
{
    const struct file_arguments *file = &call->file;
    TRY(cellkeep_notebook_check_name(file->local_path ? file->local_path : file->path,
                                     cellkeep_executor_language(session->executor), error));
    call->notebook = record_to_notebook(&session->record, session->executor,
                                        session_options(session), call_uses_executor(call), error);
    if (!call->notebook)
        return CELLKEEP_UNAVAILABLE;
    return call_uses_executor(call) ? cellkeep_executor_begin_report(
                                          session->executor, call->notebook, file->verifies, error)
                                    : CELLKEEP_OK;
}

static cellkeep_status begin(struct session *session, struct call *call, cellkeep_error **error)
{
    LOCK_SCOPE(&session->executor_lock);
    cellkeep_executor *executor = session->executor;
    const struct query_arguments *query = &call->query;
    const struct value_arguments *value = &call->value;
    const struct file_arguments *file = &call->file;
    switch (call->operation) {
    case CALL_START:
        cellkeep_executor_expect_resume(executor, file->local_path);
        return cellkeep_executor_begin_start(executor, error);
    case CALL_EXECUTE:
        return cellkeep_executor_begin_execute(executor, call->block, error);
    case CALL_QUERY:
        return cellkeep_executor_begin_query(executor, query->kind, query->text, query->cursor,
                                             error);
    case CALL_RESTART:
        return begin_restart(session, error);
    case CALL_FORK:
        return call->fork ? cellkeep_executor_begin_fork_with(executor, call->fork_options, error)
                          : fail(error, CELLKEEP_INVALID, "no session was opened for the fork");
    case CALL_SEED:
        return cellkeep_executor_begin_seed(executor, call->seed, error);
    case CALL_PUT_FILE:
    case CALL_GET_FILE:
    case CALL_LIST_FILES:
        return begin_on_files(executor, call, error);
    case CALL_SET_VALUE:
        return cellkeep_executor_begin_set_value(executor, value->text, &value->data, &value->size,
                                                 1, value->timeout, error);
    case CALL_GET_VALUE:
        return cellkeep_executor_begin_get_value(executor, value->text, value->timeout, error);
    case CALL_SAVE:
    case CALL_UPDATE_AUTOSAVE:
        return saving_begin(session, call, error);
    case CALL_EXPORT:
        return begin_export(session, call, error);
    case CALL_RESUME:
        return cellkeep_executor_begin_resume_within(executor, file->local_path, file->max_size,
                                                     error);
    case CALL_CLOSE:
        return cellkeep_executor_begin_stop(executor, error);
    default:
        return CELLKEEP_OK;
    }
}

cellkeep_status operation_begin(struct session *session, struct call *call, cellkeep_error **error)
{
    if (call->handlers && call->handlers->prepare)
        TRY(call->handlers->prepare(call, session, error));
    if (call->operation == CALL_CLOSE && !life_of(session)->is_in_store)
        TRY(saving_prepare_to_forget(session, error));
    if (call->fork)
        TRY(saving_claim_for_fork(call->fork, error));
    autosaving_note_call(session, call);
    return begin(session, call, error);
}

cellkeep_status operation_begin_beside(struct session *session, cellkeep_executor *executor,
                                       struct call *call, cellkeep_error **error)
{
    if (call->handlers->prepare)
        TRY(call->handlers->prepare(call, session, error));
    autosaving_note_call(session, call);
    return begin_on_files(executor, call, error);
}

char *operation_end(struct session *session, struct call *call, cellkeep_event *done)
{
    pthread_mutex_lock(&session->executor_lock);
    session->scene.step = cellkeep_executor_step(session->executor);
    pthread_mutex_unlock(&session->executor_lock);
    if (call->fork)
        end_fork(session, call, done);
    if (!done)
        return NULL;
    switch (call->operation) {
    case CALL_EXECUTE:
        return end_block(session, call, done);
    case CALL_START:
        /* With a file to resume, the start is not over. */
        if (!call->file.local_path)
            note_start(session);
        break;
    case CALL_RESUME:
        saving_end_resume(session, call->file.local_path, done);
        scene_begin_again(&session->scene);
        note_start(session);
        break;
    case CALL_CLOSE:
        end_close(session);
        break;
    case CALL_QUERY:
        record_add_query(&session->record, call->query.kind, call->query.text, call->query.cursor);
        break;
    case CALL_SEED:
        record_add_seed(&session->record, call->seed);
        break;
    case CALL_SET_VALUE:
        record_add_value(&session->record, call->value.text, call->value.data, call->value.size);
        break;
    default:
        break;
    }
    return NULL;
}
