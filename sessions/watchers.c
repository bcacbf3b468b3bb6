/* Calls that start, await or interrupt a background block. They are served beside the queue, since
 * in it they would stand behind that very block. */
#include "sessions/background.h"
#include "sessions/private.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

/* Without a handle: the block that a caller most likely means. */
static const struct background *choose(const struct session *session, const struct call *call)
{
    const struct background *unfinished = background_first_unfinished(session);
    if (unfinished && call->operation == CALL_INTERRUPT)
        return unfinished;
    const struct background *chosen = session->background;
    while (chosen && chosen->is_collected && chosen->next)
        chosen = chosen->next;
    return chosen;
}

static cellkeep_status refuse_unknown(const struct session *session, const char *handle,
                                      cellkeep_error **error)
{
    if (!*handle)
        return fail(error, CELLKEEP_INVALID,
                    "no block was started in the background in session '%s'", session->name);
    return fail(error, CELLKEEP_INVALID,
                "session '%s' has no background block %s: it is of another session, or so old "
                "that it is forgotten",
                session->name, handle);
}

static cellkeep_status aim(struct session *session, struct call *call, cellkeep_error **error)
{
    char *handle = call->watch.handle;
    const struct background *background =
        *handle ? background_find(session, handle) : choose(session, call);
    if (!background)
        return refuse_unknown(session, handle, error);
    memcpy(handle, background->handle, HANDLE_SIZE);
    if (call->operation == CALL_INTERRUPT)
        queue_cancel(session, handle);
    return CELLKEEP_OK;
}

cellkeep_status watchers_add(struct session *session, struct call *call, cellkeep_error **error)
{
    struct call **end = &session->watchers;
    size_t count = 0;
    for (; *end; end = &(*end)->next)
        count++;
    /* There is room for one interrupt more, since that is what ends the wait of the others. */
    if (count - (count && call->operation == CALL_INTERRUPT) >=
        session->sessions->settings.max_calls)
        return fail(error, CELLKEEP_BUSY, "session '%s' has %zu calls that wait for its blocks",
                    session->name, count);
    TRY(call->operation == CALL_BACKGROUND ? background_add(session, call, error)
                                           : aim(session, call, error));
    call->watch.deadline = call->operation == CALL_WAIT && call->watch.seconds >= 0
                               ? clock_now() + (int64_t)(call->watch.seconds * SECOND)
                               : NEVER;
    *end = call;
    session->last_used = clock_now();
    bell_ring(session->bell);
    return CELLKEEP_OK;
}

/* The handle is held back until the session is up, so that a start that fails is heard of. */
static bool is_due(const struct session *session, const struct call *call)
{
    const struct background *background = background_find(session, call->watch.handle);
    return call->cancelled || !background || background->has_ended ||
           (call->operation == CALL_BACKGROUND && life_of(session)->is_started) ||
           clock_now() >= call->watch.deadline;
}

/* Takes out the first call that is due, and finds its block. */
static struct call *take_due(struct session *session, struct background **background)
{
    LOCK_SCOPE(&session->sessions->lock);
    for (struct call **at = &session->watchers, *call; (call = *at); at = &call->next) {
        if (is_due(session, call)) {
            *at = TAKE(call->next);
            *background = background_find(session, call->watch.handle);
            session->last_used = clock_now();
            return call;
        }
    }
    return NULL;
}

static bool has_more_to_collect(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    const struct background *background = session->background;
    while (background && background->is_collected)
        background = background->next;
    return background;
}

static char *describe_unfinished(struct background *background)
{
    AUTO_BUFFER output = BUFFER(2 * MIB);
    unread_output_take(&background->unread, &output);
    json_int_t milliseconds =
        background->began_at ? (clock_now() - background->began_at) / MILLISECOND : 0;
    json_auto_t *state =
        json_pack("{ss ss so sI}", "handle", background->handle, "status",
                  background->began_at ? "running" : "waiting", "output",
                  json_from_bytes(buffer_text(&output), output.size), "duration_ms", milliseconds);
    return json_to_text(state);
}

static void collect(struct session *session, struct background *background)
{
    LOCK_SCOPE(&session->sessions->lock);
    background->is_collected = true;
}

static void answer(struct session *session, struct call *call, struct background *background)
{
    struct call_outcome outcome = {.end = CALL_SERVED, .json = ""};
    AUTO(cellkeep_error) *refusal = NULL;
    AUTO_FREE char *state = NULL;
    if (call->cancelled) {
        outcome.end = CALL_WITHDRAWN;
    } else if (!background) {
        refuse_unknown(session, call->watch.handle, &refusal);
    } else if (call->operation == CALL_BACKGROUND) {
        outcome.error = session_is_started(session) ? NULL : background->error;
    } else if (background->has_ended) {
        collect(session, background);
        call->watch.has_ended = true;
        call->watch.has_more = has_more_to_collect(session);
        outcome.error = background->error;
        if (background->result && !call->is_persons)
            state = deeds_add_to_result(session, strdup(background->result));
        outcome.json = state ? state : background->result ? background->result : "";
    } else if ((state = describe_unfinished(background))) {
        outcome.json = state;
    } else {
        fail_memory(&refusal);
    }
    outcome.error = refusal ? refusal : outcome.error;
    outcome.size = strlen(outcome.json);
    call->handlers->finish(call, session, &outcome);
    call_free(call);
}

void watchers_advance(struct session *session)
{
    struct background *background = NULL;
    for (struct call *call; (call = take_due(session, &background));)
        answer(session, call, background);
}
