/* Calls on files, served while a block runs in the background. The session's executor is busy with
 * that block, so each call gets another beside it, which lasts for that call alone. */
#include "sessions/background.h"
#include "sessions/private.h"
#include "support/handles.h"
#include "support/loop.h"

/* With the lock held. A call may pass blocks that wait in the background, and nothing else. */
static struct call **find_next(struct session *session)
{
    if (!session->sessions->settings.refuses_behind_background || !session->running ||
        !background_find(session, session->running->caller) || life_of(session)->is_ending)
        return NULL;
    struct call **at = &session->waiting;
    while (*at && ((*at)->cancelled || background_find(session, (*at)->caller)))
        at = &(*at)->next;
    return *at && call_is_on_files(*at) ? at : NULL;
}

static bool has_next(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return find_next(session);
}

static bool take_next(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    struct call **at = find_next(session);
    if (at) {
        session->beside.call = *at;
        *at = TAKE(session->beside.call->next);
    }
    return at;
}

static void finish(struct session *session, const struct call_outcome *outcome)
{
    pthread_mutex_lock(&session->sessions->lock);
    struct call *call = TAKE(session->beside.call);
    session->last_used = clock_now();
    pthread_mutex_unlock(&session->sessions->lock);
    if (call) {
        deeds_note_call(session, call, outcome);
        call->handlers->finish(call, session, outcome);
        call_free(call);
    }
    if (session->beside.executor &&
        cellkeep_executor_begin_stop(session->beside.executor, NULL) != CELLKEEP_OK)
        cellkeep_executor_free(TAKE(session->beside.executor));
}

/* False if there is none, or if it has to wait for the session's place to open again. */
static bool start_next(struct session *session)
{
    if (!has_next(session))
        return false;
    AUTO(cellkeep_error) *error = NULL;
    cellkeep_executor *executor = session_new_executor_beside(session, "", &error);
    if (!executor && cellkeep_error_status(error) == CELLKEEP_NOT_STARTED)
        return false;
    session->beside.executor = executor;
    session->beside.has_begun_call = session->beside.was_cancelled = false;
    if (!take_next(session) || !executor || cellkeep_executor_begin_start(executor, &error))
        finish(session, &(struct call_outcome){.end = CALL_SERVED, .error = error, .json = ""});
    return true;
}

static bool goes_on(struct call *call, const struct call_outcome *outcome)
{
    return call->handlers->goes_on && !call->cancelled && call->handlers->goes_on(call, outcome);
}

static void begin_call(struct session *session)
{
    session->beside.has_begun_call = true;
    for (;;) {
        AUTO(cellkeep_error) *error = NULL;
        if (!operation_begin_beside(session, session->beside.executor, session->beside.call,
                                    &error))
            return;
        struct call_outcome refusal = {.end = CALL_SERVED, .error = error, .json = ""};
        if (!goes_on(session->beside.call, &refusal)) {
            finish(session, &refusal);
            return;
        }
    }
}

static void take_done(struct session *session, const cellkeep_event *done)
{
    struct call_outcome outcome = {.end = CALL_SERVED, .error = cellkeep_event_error(done)};
    outcome.json = cellkeep_event_text(done, &outcome.size);
    if (!session->beside.call)
        cellkeep_executor_free(TAKE(session->beside.executor));
    else if (session->beside.has_begun_call ? goes_on(session->beside.call, &outcome)
                                            : !outcome.error)
        begin_call(session);
    else
        finish(session, &outcome);
}

static cellkeep_event *next_event(struct session *session)
{
    return session->beside.executor ? cellkeep_executor_next_event(session->beside.executor) : NULL;
}

void files_beside_advance(struct session *session)
{
    struct call *call = session->beside.call;
    bool is_unwanted =
        call && ((call->cancelled && !call->runs_to_end) || life_of(session)->is_ending);
    if (is_unwanted && !session->beside.was_cancelled) {
        session->beside.was_cancelled = true;
        cellkeep_executor_cancel(session->beside.executor);
    }
    if (session->beside.executor)
        cellkeep_executor_dispatch(session->beside.executor);
    for (cellkeep_event *event; (event = next_event(session)); cellkeep_event_free(event)) {
        call = session->beside.call;
        if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE)
            take_done(session, event);
        else if (call && call->handlers->see)
            call->handlers->see(call, event);
    }
    while (!session->beside.executor && start_next(session))
        ;
}
