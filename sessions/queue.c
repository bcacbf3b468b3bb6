/* Which call runs next, and cancelling. A cancel only marks the call and wakes the session. */
#include "sessions/background.h"
#include "sessions/private.h"

#include "support/bell.h"
#include "support/loop.h"
#include "support/text.h"

size_t queue_count_waiting(const struct session *session)
{
    size_t count = 0;
    for (const struct call *call = session->waiting; call; call = call->next)
        count += !call->cancelled && !call->is_routine;
    return count;
}

bool queue_is_busy(const struct session *session)
{
    return session->running && !session->running->is_routine;
}

cellkeep_status queue_append(struct session *session, struct call *call, cellkeep_error **error)
{
    size_t limit = session->sessions->settings.max_calls;
    if (queue_count_waiting(session) + queue_is_busy(session) >= limit)
        return fail(error, CELLKEEP_BUSY,
                    "session '%s' has %zu calls waiting; let some finish first", session->name,
                    limit);
    struct call **end = &session->waiting;
    while (*end)
        end = &(*end)->next;
    *end = call;
    call->number = ++session->calls_so_far;
    bell_ring(session->bell);
    return CELLKEEP_OK;
}

static void cancel_call(struct session *session, struct call *call)
{
    call->cancelled = true;
    bell_ring(session->bell);
}

/* Its caller still wants the answer. */
static void interrupt_running(struct session *session)
{
    if (session->running)
        session->running->is_interrupted = true;
    bell_ring(session->bell);
}

static void add_stop(struct session *session, struct call *stop)
{
    background_cancel_all(session);
    interrupt_running(session);
    stop->runs_to_end = true;
    stop->next = session->waiting;
    session->waiting = stop;
    bell_ring(session->bell);
}

cellkeep_status queue_add(struct session *session, struct call *call, cellkeep_error **error)
{
    if (life_of(session)->is_ending)
        return fail(error, CELLKEEP_UNAVAILABLE, "session '%s' has stopped", session->name);
    if (call_is_beside_queue(call))
        return watchers_add(session, call, error);
    if (call->operation == CALL_STOP) {
        add_stop(session, call);
        return CELLKEEP_OK;
    }
    const struct background *unfinished = background_first_unfinished(session);
    if (call->operation == CALL_CLOSE)
        background_cancel_all(session);
    else if (unfinished && !call->is_persons && !call_is_on_files(call) &&
             session->sessions->settings.refuses_behind_background)
        return fail(error, CELLKEEP_BUSY,
                    "session '%s' is busy with block %s, in the background; wait for it or "
                    "interrupt it first",
                    session->name, unfinished->handle);
    return queue_append(session, call, error);
}

cellkeep_status session_submit(struct session *session, struct call *call, cellkeep_error **error)
{
    LOCK_SCOPE(&session->sessions->lock);
    return queue_add(session, call, error);
}

static bool may_run(const struct session *session, const struct call *call)
{
    if (call->cancelled)
        return false;
    if (call->operation == CALL_STOP)
        return true;
    if (!life_of(session)->is_started)
        return call->operation == CALL_START ||
               (call->operation == CALL_CLOSE && session->sessions->settings.starts_on_demand);
    if (call->is_persons && hold_first_kept(session))
        return true;
    return !session->reserved_for || text_equals(session->reserved_for, call->caller);
}

struct call *queue_take_next(struct session *session)
{
    /* The first call is about to have the session started for it, and must not be overtaken. */
    bool only_first = !life_of(session)->is_started && session->sessions->settings.starts_on_demand;
    struct call **at = &session->waiting;
    /* The agent's calls keep their order behind a block that is held. */
    for (bool is_held = false; *at; at = &(*at)->next) {
        if ((*at)->is_routine && !life_of(session)->is_started)
            cancel_call(session, *at);
        is_held = is_held || hold_keeps(session, *at);
        if (may_run(session, *at) && (!is_held || (*at)->is_persons))
            break;
        if (only_first && !(*at)->cancelled)
            return NULL;
    }
    struct call *call = *at;
    if (!call)
        return NULL;
    *at = TAKE(call->next);
    session->running = call;
    if (call->operation == CALL_EXECUTE)
        scene_begin_block(&session->scene);
    if (!call->is_routine)
        session->last_used = clock_now();
    if (call->reserves && !session->reserved_for)
        session->reserved_for = strdup(call->caller);
    return call;
}

struct call *queue_take_cancelled(struct session *session)
{
    struct call *taken = NULL, **end = &taken;
    for (struct call **at = &session->waiting, *call; (call = *at);) {
        if (call->cancelled) {
            *at = TAKE(call->next);
            *end = call;
            end = &call->next;
        } else {
            at = &call->next;
        }
    }
    return taken;
}

bool session_would_wait(struct session *session, const char *caller)
{
    LOCK_SCOPE(&session->sessions->lock);
    if (queue_is_busy(session))
        return true;
    if (session->reserved_for)
        return !text_equals(session->reserved_for, caller);
    return queue_count_waiting(session) > 0;
}

static void cancel_among(struct session *session, struct call *calls, const char *caller)
{
    for (struct call *call = calls; call; call = call->next)
        if (text_equals(call->caller, caller))
            cancel_call(session, call);
}

void queue_cancel(struct session *session, const char *caller)
{
    cancel_among(session, session->running, caller);
    cancel_among(session, session->waiting, caller);
    cancel_among(session, session->watchers, caller);
    cancel_among(session, session->beside.call, caller);
}

void sessions_cancel_sent_by(struct sessions *sessions, const void *sender)
{
    LOCK_SCOPE(&sessions->lock);
    for (struct session *session = sessions->named; session; session = session->next) {
        struct call *lists[] = {session->running, session->waiting, session->watchers,
                                session->beside.call};
        for (size_t i = 0; i < COUNT(lists); i++)
            for (struct call *call = lists[i]; call; call = call->next)
                if (call->sender == sender)
                    cancel_call(session, call);
    }
}

void session_cancel(struct session *session, const char *caller)
{
    LOCK_SCOPE(&session->sessions->lock);
    queue_cancel(session, caller);
}

static void end_reservation(struct session *session)
{
    free(TAKE(session->reserved_for));
    bell_ring(session->bell);
}

void session_leave(struct session *session, const char *caller)
{
    LOCK_SCOPE(&session->sessions->lock);
    queue_cancel(session, caller);
    if (text_equals(session->reserved_for, caller))
        end_reservation(session);
}

bool queue_interrupt(struct session *session)
{
    if (!life_of(session)->is_started)
        return false;
    /* A caller that is suspended, or stuck on its own output, would else keep it for good. */
    end_reservation(session);
    interrupt_running(session);
    return queue_is_busy(session);
}

bool session_interrupt(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return queue_interrupt(session);
}
