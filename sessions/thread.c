/* A session's thread. It serves the calls one at a time, until the session stops. */
#include "sessions/private.h"

#include "support/bell.h"
#include "support/handles.h"
#include "support/waiting.h"

#include <string.h>

static void finish_call(struct session *session, struct call *call,
                        const struct call_outcome *outcome)
{
    call->handlers->finish(call, session, outcome);
    call_free(call);
}

/* Finishes a list of calls that never began. */
static void finish_waiting(struct session *session, struct call *calls,
                           const struct call_outcome *outcome)
{
    static const struct call_outcome withdrawn = {.end = CALL_WITHDRAWN, .json = ""};
    for (struct call *call; (call = calls);) {
        calls = call->next;
        finish_call(session, call, call->cancelled ? &withdrawn : outcome);
    }
}

static void withdraw_cancelled(struct session *session)
{
    pthread_mutex_lock(&session->sessions->lock);
    struct call *cancelled = queue_take_cancelled(session);
    pthread_mutex_unlock(&session->sessions->lock);
    finish_waiting(session, cancelled, NULL);
}

/* Follows a link in a list of calls. The call stays valid, since no other thread takes any out. */
static struct call *follow(struct session *session, struct call *const *link)
{
    LOCK_SCOPE(&session->sessions->lock);
    return *link;
}

static int64_t tick(struct call *call, int64_t deadline)
{
    int64_t due = call && call->handlers->tick ? call->handlers->tick(call) : NEVER;
    return due < deadline ? due : deadline;
}

/* Sleeps until the executor, the queue or the clock has something for this session. */
static void sleep_until(struct session *session, int64_t deadline)
{
    deadline = tick(session->running, deadline);
    for (struct call *call = follow(session, &session->waiting); call;
         call = follow(session, &call->next))
        deadline = tick(call, deadline);
    watchers_advance(session);
    for (struct call *call = follow(session, &session->watchers); call;
         call = follow(session, &call->next))
        deadline = tick(call, call->watch.deadline < deadline ? call->watch.deadline : deadline);
    struct pollfd sources[] = {{session->bell, POLLIN},
                               {cellkeep_executor_fd(session->executor), POLLIN}};
    poll_until(sources, COUNT(sources), deadline);
    if (sources[0].revents) {
        bell_clear(session->bell);
        withdraw_cancelled(session);
        const struct call *running = session->running;
        if (running && running->cancelled && !running->runs_to_end)
            cellkeep_executor_cancel(session->executor);
    }
    if (sources[1].revents) {
        LOCK_SCOPE(&session->executor_lock);
        cellkeep_executor_dispatch(session->executor);
    }
}

static cellkeep_event *next_event(struct session *session)
{
    LOCK_SCOPE(&session->executor_lock);
    return cellkeep_executor_next_event(session->executor);
}

static void show_event(struct session *session, struct call *call, cellkeep_event *event)
{
    const struct session_settings *settings = &session->sessions->settings;
    if (cellkeep_event_call_id(event) && settings->on_tool_event) {
        settings->on_tool_event(settings->tool_data, session->executor, event);
    } else if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_INPUT &&
               !(call && call->answers_input)) {
        LOCK_SCOPE(&session->executor_lock);
        cellkeep_executor_send_input(session->executor, NULL, NULL);
    } else if (call && call->handlers->see) {
        call->handlers->see(call, event);
    }
}

static bool is_stopping(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return session->phase == SESSION_STOPPING;
}

static void tell_discarded(struct session *session)
{
    if (!session->sessions->settings.on_discard)
        return;
    AUTO_BUFFER message = BUFFER(MIB);
    session_tell_discarded(session, &message);
    if (message.size)
        session->sessions->settings.on_discard(session->name, message.data);
}

static bool cut_operation_short(struct session *session)
{
    if (saving_has_store(session) && session_is_started(session)) {
        cellkeep_executor_cancel(session->executor);
        return true;
    }
    tell_discarded(session);
    LOCK_SCOPE(&session->executor_lock);
    return cellkeep_executor_begin_stop(session->executor, NULL) == CELLKEEP_OK;
}

/* Returns the DONE of the operation under way. A stop cuts that short, and says so. */
static cellkeep_event *await_done(struct session *session, bool *cut_short)
{
    for (;;) {
        for (cellkeep_event *event; (event = next_event(session)); cellkeep_event_free(event)) {
            if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE)
                return event;
            show_event(session,
                       session->running ? session->running : follow(session, &session->waiting),
                       event);
        }
        if (!*cut_short && !session->is_storing && is_stopping(session))
            *cut_short = cut_operation_short(session);
        else
            sleep_until(session, NEVER);
    }
}

/* What an outcome points into. */
struct attempt {
    struct call_outcome outcome;
    cellkeep_error *refusal;
    cellkeep_event *done;
    char *result;
};

static void attempt_free(struct attempt *attempt)
{
    cellkeep_error_free(attempt->refusal);
    cellkeep_event_free(attempt->done);
    free(attempt->result);
}

static struct attempt perform_once(struct session *session, struct call *call)
{
    struct attempt attempt = {.outcome = {.end = CALL_SERVED, .json = ""}};
    struct call_outcome *outcome = &attempt.outcome;
    if (operation_begin(session, call, &attempt.refusal) != CELLKEEP_OK) {
        outcome->error = attempt.refusal;
    } else if (call->operation != CALL_HANDLER_ONLY) {
        attempt.done = await_done(session, &outcome->cut_short);
        outcome->error = cellkeep_event_error(attempt.done);
        outcome->json = cellkeep_event_text(attempt.done, &outcome->size);
    }
    attempt.result = operation_end(session, call, outcome->error ? NULL : attempt.done);
    if (attempt.result) {
        outcome->json = attempt.result;
        outcome->size = strlen(attempt.result);
    }
    return attempt;
}

/* A start is not over until the session's file, if it has one, has been resumed. */
static struct attempt perform(struct session *session, struct call *call)
{
    bool is_first_start = call->operation == CALL_START && !session_is_started(session);
    AUTO_FREE char *file = is_first_start ? saving_choose_file(session) : NULL;
    if (!file)
        return perform_once(session, call);
    call->local_path = file;
    struct attempt attempt = perform_once(session, call);
    call->local_path = NULL;
    if (attempt.outcome.error || attempt.outcome.cut_short)
        return attempt;
    attempt_free(&attempt);
    attempt = perform_once(session, &(struct call){.operation = CALL_RESUME, .local_path = file});
    if (attempt.outcome.error && !attempt.refusal && !attempt.outcome.cut_short)
        saving_explain_refusal(session, file, attempt.outcome.error, &attempt.refusal);
    if (attempt.refusal)
        attempt.outcome.error = attempt.refusal;
    attempt.outcome.json = "";
    attempt.outcome.size = 0;
    return attempt;
}

static bool save_to_store(struct session *session)
{
    LOCK_SCOPE(&session->sessions->store_lock);
    struct call save = {.operation = CALL_SAVE};
    AUTO_FREE char *path = saving_make_room(session, &save.max_size);
    save.local_path = path;
    session->is_storing = true;
    CLEANUP(attempt_free) struct attempt attempt = perform(session, &save);
    session->is_storing = false;
    saving_note_outcome(session, path, &attempt.outcome);
    return !attempt.outcome.error;
}

/* It keeps its name during the save, so that a call which comes meanwhile finds it alive. Where
 * names are kept, one that could not be saved lives on. */
static void save_and_expire(struct session *session)
{
    bool is_saved = save_to_store(session);
    bool keeps_name = session->sessions->settings.keeps_saved_names;
    pthread_mutex_lock(&session->sessions->lock);
    bool is_unused = !queue_count_waiting(session);
    bool ends = is_unused && !keeps_name && table_remove(session);
    bool sleeps = session->is_asleep = is_unused && keeps_name && is_saved;
    session->last_used = clock_now();
    pthread_mutex_unlock(&session->sessions->lock);
    session->is_stored = ends;
    if (ends)
        session_complete_stop(session);
    if (sleeps) {
        struct attempt attempt = perform(session, &(struct call){.operation = CALL_CLOSE});
        attempt_free(&attempt);
    }
}

/* With the lock held. */
static bool wants_start(const struct session *session)
{
    return !session->is_started &&
           (session->sessions->settings.starts_on_demand || session->is_asleep) &&
           queue_count_waiting(session);
}

/* The session is brought up to date first, so that whoever hears the outcome finds it idle, or
 * finds its name free. */
static void serve_call(struct session *session, struct call *call)
{
    CLEANUP(attempt_free) struct attempt attempt = perform(session, call);
    while (call->handlers->goes_on && !call->cancelled && !attempt.outcome.cut_short &&
           call->handlers->goes_on(call, &attempt.outcome)) {
        attempt_free(&attempt);
        attempt = perform(session, call);
    }
    pthread_mutex_lock(&session->sessions->lock);
    session->running = NULL;
    session->last_used = clock_now();
    bool ends = !session->is_started && !wants_start(session) && table_remove(session);
    pthread_mutex_unlock(&session->sessions->lock);
    if (ends)
        session_complete_stop(session);
    finish_call(session, call, &attempt.outcome);
}

/* No call owns this start, so a cancel leaves it going. A failure is that of all who wait. */
static void start_on_demand(struct session *session)
{
    struct call start = {.operation = CALL_START};
    CLEANUP(attempt_free) struct attempt attempt = perform(session, &start);
    if (!attempt.outcome.error)
        return;
    session_stop(session);
    pthread_mutex_lock(&session->sessions->lock);
    struct call *calls = TAKE(session->waiting);
    pthread_mutex_unlock(&session->sessions->lock);
    finish_waiting(session, calls, &attempt.outcome);
}

/* With the lock held, for a session that has nothing to run: when it is to stop. */
static int64_t expiry(const struct session *session)
{
    const struct session_settings *settings = &session->sessions->settings;
    if (session->phase != SESSION_NAMED)
        return NEVER;
    if (session->is_asleep && settings->store.expiry > 0)
        return session->last_used + (int64_t)(settings->store.expiry * SECOND);
    if (!session->is_started)
        return settings->starts_on_demand ? 0 : NEVER;
    if (settings->idle_timeout == 0)
        return NEVER;
    return session->last_used + (int64_t)(settings->idle_timeout * SECOND);
}

static void take_step(struct session *session)
{
    /* Under one lock, so that no call is accepted by a session that is about to expire. */
    pthread_mutex_lock(&session->sessions->lock);
    bool is_named = session->phase == SESSION_NAMED;
    struct call *call = is_named ? queue_take_next(session) : NULL;
    bool starts = is_named && !call && wants_start(session);
    int64_t deadline = call || starts ? NEVER : expiry(session);
    bool is_due = deadline <= clock_now();
    bool saves = is_due && session->is_started && saving_has_store(session);
    bool expires = is_due && !saves && table_remove(session);
    pthread_mutex_unlock(&session->sessions->lock);

    if (call) {
        serve_call(session, call);
    } else if (starts) {
        start_on_demand(session);
    } else if (saves) {
        save_and_expire(session);
    } else if (expires) {
        session_complete_stop(session);
    } else {
        sleep_until(session, deadline);
        for (cellkeep_event *event; (event = next_event(session)); cellkeep_event_free(event))
            show_event(session, NULL, event);
    }
}

/* Until the fork has made it, there is no executor to drive. After a fork that failed there never
 * will be, and the session is about to stop. */
static void await_executor(struct session *session)
{
    for (;;) {
        withdraw_cancelled(session);
        pthread_mutex_lock(&session->sessions->lock);
        bool is_settled =
            !session->awaits_fork && (session->executor || session->phase == SESSION_STOPPING);
        pthread_mutex_unlock(&session->sessions->lock);
        if (is_settled)
            return;
        poll_until(&(struct pollfd){session->bell, POLLIN}, 1, NEVER);
        bell_clear(session->bell);
    }
}

static void wind_up(struct session *session)
{
    pthread_mutex_lock(&session->executor_lock);
    cellkeep_executor *executor = TAKE(session->executor);
    pthread_mutex_unlock(&session->executor_lock);
    cellkeep_executor_free(executor);

    pthread_mutex_lock(&session->sessions->lock);
    struct call *calls = TAKE(session->waiting);
    pthread_mutex_unlock(&session->sessions->lock);
    finish_waiting(session, calls, &(struct call_outcome){.end = CALL_DROPPED, .json = ""});
    watchers_advance(session);
    if (session->sessions->settings.on_ended)
        session->sessions->settings.on_ended(session->data);
}

void *session_thread_run(void *session)
{
    struct sessions *sessions = ((struct session *)session)->sessions;
    await_executor(session);
    while (!is_stopping(session))
        take_step(session);
    if (!saving_has_store(session))
        tell_discarded(session);
    else if (session_is_started(session) && !((struct session *)session)->is_stored)
        save_to_store(session);
    wind_up(session);
    session_unref(session);
    table_note_thread_end(sessions);
    return NULL;
}
