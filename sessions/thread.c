/* A session's thread. It serves the calls one at a time, until the session stops. */
#include "sessions/private.h"

#include "sessions/record_export.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"
#include "support/waiting.h"

#include <string.h>
#include <sys/param.h>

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

static int64_t refuse_overdue(struct session *session, int64_t deadline)
{
    struct call *overdue = NULL;
    int64_t due = hold_advance(session, &overdue);
    AUTO(cellkeep_error) *refusal = NULL;
    if (overdue)
        hold_explain_refusal(&refusal);
    finish_waiting(session, overdue,
                   &(struct call_outcome){.end = CALL_SERVED, .error = refusal, .json = ""});
    return due < deadline ? due : deadline;
}

/* Sleeps until the executor, the queue or the clock has something for this session. */
static void sleep_until(struct session *session, int64_t deadline)
{
    const cellkeep_executor *had_beside = session->beside.executor;
    files_beside_advance(session);
    const cellkeep_executor *beside = session->beside.executor;
    if (had_beside && !beside)
        return;
    deadline =
        tick(session->beside.call, tick(session->running, refuse_overdue(session, deadline)));
    for (struct call *call = follow(session, &session->waiting); call;
         call = follow(session, &call->next))
        deadline = tick(call, deadline);
    watchers_advance(session);
    for (struct call *call = follow(session, &session->watchers); call;
         call = follow(session, &call->next))
        deadline = tick(call, call->watch.deadline < deadline ? call->watch.deadline : deadline);
    struct pollfd sources[] = {{session->bell, POLLIN},
                               {cellkeep_executor_fd(session->executor), POLLIN},
                               {beside ? cellkeep_executor_fd(beside) : -1, POLLIN}};
    poll_until(sources, COUNT(sources), deadline);
    if (sources[0].revents) {
        bell_clear(session->bell);
        withdraw_cancelled(session);
        const struct call *running = session->running;
        if (running && (running->cancelled || running->is_interrupted) && !running->runs_to_end)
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
    if (call && call == session->running && call->operation == CALL_EXECUTE)
        scene_see(session, event);
    if (cellkeep_event_call_id(event) && settings->on_tool_event) {
        settings->on_tool_event(settings->tool_data, session->executor, event);
    } else if (cellkeep_event_call_id(event) && call && call->is_persons) {
        cellkeep_executor_refuse_call(session->executor, cellkeep_event_call_id(event),
                                      "only the program that owns the session can call its tools",
                                      NULL);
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
    return life_of(session)->is_ending && !session->is_freeing_name;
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

static enum last_act last_act_of(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return session->slot ? session->last_act : LAST_ACT_DISCARDS;
}

static bool cut_operation_short(struct session *session)
{
    if (last_act_of(session) != LAST_ACT_DISCARDS && session_is_started(session)) {
        cellkeep_executor_cancel(session->executor);
        return true;
    }
    tell_discarded(session);
    LOCK_SCOPE(&session->executor_lock);
    return cellkeep_executor_begin_stop(session->executor, NULL) == CELLKEEP_OK;
}

static bool is_wanted(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return queue_count_waiting(session) || life_of(session)->is_ending;
}

/* Returns the DONE of the operation under way. A stop cuts that short, and says so. */
static cellkeep_event *await_done(struct session *session, const struct call *call, bool *cut_short)
{
    for (;;) {
        for (cellkeep_event *event; (event = next_event(session)); cellkeep_event_free(event)) {
            if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE)
                return event;
            show_event(session,
                       session->running ? session->running : follow(session, &session->waiting),
                       event);
        }
        if (!*cut_short && call->operation == CALL_UPDATE_AUTOSAVE && is_wanted(session)) {
            cellkeep_executor_cancel(session->executor);
            *cut_short = true;
        } else if (!*cut_short && !call->outlasts_stop && is_stopping(session)) {
            *cut_short = cut_operation_short(session);
        } else {
            sleep_until(session, NEVER);
        }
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
    } else if (call_uses_executor(call)) {
        attempt.done = await_done(session, call, &outcome->cut_short);
        outcome->error = cellkeep_event_error(attempt.done);
        outcome->json = cellkeep_event_text(attempt.done, &outcome->size);
    }
    if (call->operation == CALL_SAVE && call->saves_all && !outcome->error &&
        saving_check_whole(call, outcome, &attempt.refusal) != CELLKEEP_OK)
        outcome->error = attempt.refusal;
    attempt.result = operation_end(session, call, outcome->error ? NULL : attempt.done);
    if (call->operation == CALL_EXPORT && !outcome->error) {
        attempt.result = record_finish_export(&session->record, call->notebook, outcome->json,
                                              call->file.local_path, &attempt.refusal);
        outcome->error = attempt.refusal;
    }
    if (attempt.result) {
        outcome->json = attempt.result;
        outcome->size = strlen(attempt.result);
    }
    return attempt;
}

static struct attempt start_from(struct session *session, struct call *start, const char *file);

/* What the autosave has unpacked must go, and so must the place. */
static struct attempt start_without_autosave(struct session *session, struct call *start,
                                             const cellkeep_error *cause)
{
    const char *file = saving_pass_over_autosave(session, cause);
    pthread_mutex_lock(&session->executor_lock);
    bool stops = cellkeep_executor_begin_stop(session->executor, NULL) == CELLKEEP_OK;
    pthread_mutex_unlock(&session->executor_lock);
    if (stops)
        cellkeep_event_free(await_done(session, start, &(bool){true}));
    return start_from(session, start, file);
}

/* A start is not over until its file, if it has one, has been resumed. */
static struct attempt start_from(struct session *session, struct call *start, const char *file)
{
    struct call resume = {.operation = CALL_RESUME, .file.local_path = file};
    if (file == start->file.local_path)
        resume.file.max_size = start->file.max_size;
    start->file.local_path = file;
    struct attempt attempt = perform_once(session, start);
    start->file.local_path = NULL;
    if (!file || attempt.outcome.error || attempt.outcome.cut_short)
        return attempt;
    attempt_free(&attempt);
    attempt = perform_once(session, &resume);
    const cellkeep_error *cause =
        attempt.refusal || attempt.outcome.cut_short ? NULL : attempt.outcome.error;
    if (cause && session->slot && file == session->slot->autosave &&
        cellkeep_error_status(cause) != CELLKEEP_CANCELLED) {
        CLEANUP(attempt_free) struct attempt failed = attempt;
        return start_without_autosave(session, start, cause);
    }
    if (cause)
        saving_explain_refusal(session, file, cause, &attempt.refusal);
    if (attempt.refusal)
        attempt.outcome.error = attempt.refusal;
    attempt.outcome.json = "";
    attempt.outcome.size = 0;
    return attempt;
}

static struct attempt perform(struct session *session, struct call *call)
{
    if (call->operation != CALL_START || session_is_started(session))
        return perform_once(session, call);
    const char *file = NULL;
    cellkeep_error *refusal = NULL;
    if (saving_choose_file(session, &file, &refusal) != CELLKEEP_OK)
        return (struct attempt){{.end = CALL_SERVED, .error = refusal, .json = ""}, refusal};
    if (call->file.local_path && file == session->sessions->first_file)
        file = call->file.local_path;
    return start_from(session, call, file);
}

static void update_autosave(struct session *session)
{
    int64_t begun_at = clock_now();
    struct call update = autosaving_prepare_update(session);
    CLEANUP(attempt_free) struct attempt attempt = perform(session, &update);
    autosaving_conclude_update(session, attempt.outcome.error, clock_now() - begun_at);
}

static cellkeep_status save_to_store(struct session *session, bool saves_all,
                                     cellkeep_error **error)
{
    struct call save = {.operation = CALL_SAVE, .outlasts_stop = true, .saves_all = saves_all};
    AUTO_BUFFER news = BUFFER(MIB);
    TRY(saving_prepare(session, &save, &news, error));
    CLEANUP(attempt_free) struct attempt attempt = perform(session, &save);
    return saving_conclude(session, &attempt.outcome, &news, error);
}

/* A CALL_STOP. */
static struct attempt save_and_stop(struct session *session, const struct call *stop)
{
    struct attempt attempt = {.outcome = {.end = CALL_SERVED, .json = ""}};
    if (session->slot && session_is_started(session))
        save_to_store(session, stop->saves_all, &attempt.refusal);
    attempt.outcome.error = attempt.refusal;
    if (!attempt.refusal)
        session_end(session, LAST_ACT_SETTLED);
    return attempt;
}

static void stop_executor(struct session *session)
{
    struct attempt attempt = perform(session, &(struct call){.operation = CALL_CLOSE});
    attempt_free(&attempt);
}

/* It keeps its name during the save, so that a call which comes meanwhile finds it alive. One that
 * could not be saved lives on, unless no save can ever work and it takes the room of others. */
static void save_and_expire(struct session *session)
{
    AUTO(cellkeep_error) *failure = NULL;
    cellkeep_status status = save_to_store(session, false, &failure);
    bool keeps_name = session->sessions->settings.keeps_saved_names;
    bool may_end = !keeps_name && (!failure || status == CELLKEEP_UNSUPPORTED);
    pthread_mutex_lock(&session->sessions->lock);
    bool is_unused = !queue_count_waiting(session);
    bool ends = is_unused && may_end && table_remove(session);
    bool sleeps = is_unused && keeps_name && !failure;
    if (sleeps)
        session_note(session, ON_SAVED_IDLE);
    if (ends)
        session->last_act = LAST_ACT_SETTLED;
    session->last_used = clock_now();
    pthread_mutex_unlock(&session->sessions->lock);
    if (failure)
        saving_tell_of_failure(session, failure, !ends);
    if (ends)
        session_complete_stop(session);
    if (sleeps)
        stop_executor(session);
}

/* With the lock held. */
static bool wants_start(const struct session *session)
{
    return !life_of(session)->is_started &&
           (session->sessions->settings.starts_on_demand || life_of(session)->is_in_store) &&
           queue_count_waiting(session);
}

static bool has_lost_state(const struct call *call, const struct call_outcome *outcome)
{
    json_auto_t *result =
        call->operation == CALL_EXECUTE ? json_read(outcome->json, outcome->size, NULL) : NULL;
    return text_equals(json_text_or(result, "state", NULL), "lost");
}

/* The session is brought up to date first, so that whoever hears the outcome finds it idle, or
 * finds its name free. */
static void serve_call(struct session *session, struct call *call)
{
    CLEANUP(attempt_free)
    struct attempt attempt =
        call->operation == CALL_STOP ? save_and_stop(session, call) : perform(session, call);
    while (call->handlers->goes_on && !call->cancelled && !attempt.outcome.cut_short &&
           call->handlers->goes_on(call, &attempt.outcome)) {
        attempt_free(&attempt);
        attempt = perform(session, call);
    }
    deeds_note_call(session, call, &attempt.outcome);
    bool lost_at_stop = attempt.outcome.cut_short && has_lost_state(call, &attempt.outcome);
    pthread_mutex_lock(&session->sessions->lock);
    session->running = NULL;
    if (!call->is_routine)
        session->last_used = clock_now();
    if (lost_at_stop && session->last_act == LAST_ACT_SAVES)
        session->last_act = LAST_ACT_AFTER_LOSS;
    bool ends = !life_of(session)->is_started && !wants_start(session) && table_remove(session);
    pthread_mutex_unlock(&session->sessions->lock);
    if (ends) {
        saving_release(session);
        session_complete_stop(session);
    }
    finish_call(session, call, &attempt.outcome);
    while (session->beside.executor)
        sleep_until(session, NEVER);
}

/* No call owns this start, so a cancel leaves it going. A failure is that of all who wait. One that
 * was asleep sleeps on, as long as it has a file to try again. */
static void start_on_demand(struct session *session)
{
    struct call start = {.operation = CALL_START};
    CLEANUP(attempt_free) struct attempt attempt = perform(session, &start);
    if (!attempt.outcome.error)
        return;
    if (life_of(session)->is_in_store && slot_has_save(session->slot)) {
        stop_executor(session);
    } else {
        saving_release(session);
        session_stop(session);
    }
    pthread_mutex_lock(&session->sessions->lock);
    struct call *calls = TAKE(session->waiting);
    pthread_mutex_unlock(&session->sessions->lock);
    finish_waiting(session, calls, &attempt.outcome);
}

/* With the lock held, for a session that has nothing to run: when it is to stop. */
static int64_t expiry(const struct session *session)
{
    const struct session_settings *settings = &session->sessions->settings;
    if (life_of(session)->is_ending)
        return NEVER;
    if (life_of(session)->is_in_store && settings->store.expiry > 0)
        return session->last_used + (int64_t)(settings->store.expiry * SECOND);
    if (!life_of(session)->is_started)
        return settings->starts_on_demand ? 0 : NEVER;
    if (session->is_servers_own)
        return NEVER;
    int64_t heard_at = MAX(session->last_used, session->renewed_at);
    int64_t lease_end = session->lease ? heard_at + (int64_t)(session->lease * SECOND) : NEVER;
    if (settings->idle_timeout == 0)
        return lease_end;
    return MIN(lease_end, session->last_used + (int64_t)(settings->idle_timeout * SECOND));
}

static void take_step(struct session *session)
{
    autosaving_note_files(session);
    /* Under one lock, so that no call is accepted by a session that is about to expire. */
    pthread_mutex_lock(&session->sessions->lock);
    bool is_named = !life_of(session)->is_ending;
    struct call *call = is_named ? queue_take_next(session) : NULL;
    bool starts = is_named && !call && wants_start(session);
    int64_t deadline = call || starts ? NEVER : expiry(session);
    bool is_due = deadline <= clock_now();
    bool saves = is_due && life_of(session)->is_started && session->slot;
    bool expires = is_due && !saves && table_remove(session);
    int64_t update_due = is_named ? autosaving_due(session) : NEVER;
    pthread_mutex_unlock(&session->sessions->lock);

    if (call) {
        serve_call(session, call);
    } else if (starts) {
        start_on_demand(session);
    } else if (saves) {
        save_and_expire(session);
    } else if (expires) {
        session_complete_stop(session);
    } else if (update_due <= clock_now()) {
        update_autosave(session);
    } else {
        sleep_until(session, update_due < deadline ? update_due : deadline);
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
        if (!life_of(session)->awaits_fork && (session->executor || is_stopping(session)))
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
    door_tell_ended(session);
    if (session->sessions->settings.on_ended)
        session->sessions->settings.on_ended(session->data);
}

static void perform_last_act(struct session *session)
{
    enum last_act last_act = last_act_of(session);
    AUTO(cellkeep_error) *failure = NULL;
    if (last_act == LAST_ACT_DISCARDS) {
        tell_discarded(session);
        bool has_begun = life_of(session)->is_in_store || session_is_started(session);
        if (session->sessions->settings.store.is_default && has_begun)
            saving_forget(session);
        if (has_begun)
            autosaving_end(session, false);
    } else if (last_act != LAST_ACT_SETTLED && session_is_started(session) &&
               save_to_store(session, false, &failure) != CELLKEEP_OK) {
        saving_tell_of_failure(session, failure, false);
    }
}

void *session_thread_run(void *data)
{
    struct session *session = data;
    struct sessions *sessions = session->sessions;
    await_executor(session);
    if (sessions->settings.on_opened)
        sessions->settings.on_opened(session);
    while (!is_stopping(session))
        take_step(session);
    perform_last_act(session);
    saving_release(session);
    door_tell_name_freed(session);
    wind_up(session);
    table_note_thread_end(session);
    return NULL;
}
