/* Keeping the agent's blocks in the queue until the person lets them go. */
#include "sessions/person.h"
#include "sessions/private.h"

#include "support/bell.h"
#include "support/handles.h"
#include "support/loop.h"

/* A browser wakes a page that is out of sight only once a minute. */
#define LAPSE (120 * SECOND)

void session_hold(struct session *session, bool is_on)
{
    LOCK_SCOPE(&session->sessions->lock);
    session->is_held = is_on;
    session->looked_at = clock_now();
    bell_ring(session->bell);
}

bool session_let_go(struct session *session, size_t number)
{
    LOCK_SCOPE(&session->sessions->lock);
    struct call *call = hold_first_kept(session);
    if (!call || call->number != number)
        return false;
    call->is_let_go = true;
    bell_ring(session->bell);
    return true;
}

bool session_is_held(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return session->is_held;
}

void session_note_look(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    session->looked_at = clock_now();
    if (session->is_held)
        session->last_used = session->looked_at;
}

bool hold_keeps(const struct session *session, const struct call *call)
{
    return session->is_held && !call->is_let_go && call_is_agents_block(call) && !call->cancelled;
}

struct call *hold_first_kept(const struct session *session)
{
    struct call *call = session->waiting;
    while (call && !hold_keeps(session, call))
        call = call->next;
    return call;
}

int64_t hold_advance(struct session *session, struct call **overdue)
{
    LOCK_SCOPE(&session->sessions->lock);
    if (!session->is_held)
        return NEVER;
    int64_t now = clock_now(), next = session->looked_at + LAPSE;
    if (now >= next) {
        session->is_held = false;
        bell_ring(session->bell);
        return NEVER;
    }
    double patience = session->sessions->settings.hold_timeout;
    for (struct call **at = &session->waiting, *call; (call = *at);) {
        bool can_give_up = hold_keeps(session, call) && call->gives_up_when_held && patience > 0;
        if (can_give_up && !call->held_until)
            call->held_until = now + (int64_t)(patience * SECOND);
        if (can_give_up && now >= call->held_until) {
            *at = TAKE(call->next);
            *overdue = call;
            overdue = &call->next;
            bell_ring(session->bell);
            continue;
        }
        if (can_give_up && call->held_until < next)
            next = call->held_until;
        at = &call->next;
    }
    return next;
}

void hold_explain_refusal(cellkeep_error **error)
{
    fail(error, CELLKEEP_BUSY,
         "the person who watches this session is holding its next block, so this one has not run. "
         "Send it again to go on waiting, or ask them what they want");
}
