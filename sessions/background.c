#include "sessions/background.h"

#include "sessions/private.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

/* A result is kept after it was given, since the answer may never have arrived. */
#define KEPT_COLLECTED 8
#define KEPT_RESULTS 1000
#define KEPT_BYTES (32 * MIB)
#define MAX_UNREAD MIB

static void background_free(struct background *background)
{
    if (!background)
        return;
    unread_output_free(&background->unread);
    free(background->result);
    cellkeep_error_free(background->error);
    free(background);
}
DEFINE_CLEANUP(background)

void background_free_all(struct session *session)
{
    for (struct background *background; (background = session->background);) {
        session->background = background->next;
        background_free(background);
    }
}

struct background *background_find(const struct session *session, const char *handle)
{
    struct background *background = session->background;
    while (background && !text_equals(background->handle, handle))
        background = background->next;
    return background;
}

struct background *background_first_unfinished(const struct session *session)
{
    struct background *background = session->background;
    while (background && background->has_ended)
        background = background->next;
    return background;
}

void background_cancel_all(struct session *session)
{
    for (const struct background *each = session->background; each; each = each->next)
        if (!each->has_ended)
            queue_cancel(session, each->handle);
}

/* With the lock held. Takes out the one result that is most fit to go, if too much is kept. */
static struct background *take_surplus(struct session *session, const struct background *latest)
{
    struct background **oldest = NULL, **oldest_collected = NULL;
    size_t count = 0, collected = 0, bytes = 0;
    for (struct background **at = &session->background; *at; at = &(*at)->next) {
        if (!(*at)->has_ended || *at == latest)
            continue;
        count++;
        bytes += (*at)->result_size;
        oldest = oldest ? oldest : at;
        if ((*at)->is_collected && !collected++)
            oldest_collected = at;
    }
    if (collected < KEPT_COLLECTED && count < KEPT_RESULTS && bytes <= KEPT_BYTES)
        return NULL;
    struct background **at = oldest_collected ? oldest_collected : oldest;
    struct background *surplus = at ? *at : NULL;
    if (surplus)
        *at = surplus->next;
    return surplus;
}

static cellkeep_status prepare(struct call *call, struct session *session, cellkeep_error **error)
{
    struct background *background = call->data;
    LOCK_SCOPE(&session->sessions->lock);
    const struct background *earlier = background_find(session, background->after);
    if (earlier && !earlier->lets_others_follow)
        return fail(error, CELLKEEP_CANCELLED,
                    "block %s was not run, since the one before it did not end well",
                    background->handle);
    background->began_at = clock_now();
    return CELLKEEP_OK;
}

static void see(struct call *call, cellkeep_event *event)
{
    struct unread_output *unread = &((struct background *)call->data)->unread;
    cellkeep_event_type type = cellkeep_event_get_type(event);
    size_t size;
    const char *text = cellkeep_event_text(event, &size);
    if (type == CELLKEEP_EVENT_STDOUT || type == CELLKEEP_EVENT_STDERR) {
        unread_output_add(unread, text, size);
    } else if (type == CELLKEEP_EVENT_DISPLAY || type == CELLKEEP_EVENT_UPDATE) {
        unread_output_add(unread, text, size);
        if (!text_ends(text, "\n"))
            unread_output_add(unread, "\n", 1);
    }
}

static void keep_outcome(struct background *background, const struct call_outcome *outcome)
{
    cellkeep_error **error = &background->error;
    if (outcome->end == CALL_WITHDRAWN) {
        fail(error, CELLKEEP_CANCELLED, "block %s was interrupted before it began",
             background->handle);
    } else if (outcome->end == CALL_DROPPED) {
        fail(error, CELLKEEP_UNAVAILABLE, "the session stopped before block %s began",
             background->handle);
    } else if (outcome->error) {
        fail(error, cellkeep_error_status(outcome->error), "%s",
             cellkeep_error_message(outcome->error));
    } else if (!outcome->size || !(background->result = strndup(outcome->json, outcome->size))) {
        fail_memory(error);
    } else {
        background->result_size = outcome->size;
        json_auto_t *fields = json_read(outcome->json, outcome->size, NULL);
        const char *status = json_text_or(fields, "status", "");
        background->lets_others_follow =
            text_equals(status, "ok") || (background->may_fail && text_equals(status, "error"));
    }
}

static void finish(struct call *call, struct session *session, const struct call_outcome *outcome)
{
    struct background *background = call->data;
    keep_outcome(background, outcome);
    unread_output_free(&background->unread);
    pthread_mutex_lock(&session->sessions->lock);
    background->has_ended = true;
    for (struct background *surplus; (surplus = take_surplus(session, background));)
        background_free(surplus);
    pthread_mutex_unlock(&session->sessions->lock);
    watchers_advance(session);
}

static size_t room_for_unread(const struct session *session)
{
    double cap = cellkeep_options_number(session->sessions->options, CELLKEEP_OPTION_MAX_OUTPUT);
    return cap >= 1 && cap < MAX_UNREAD ? (size_t)cap : MAX_UNREAD;
}

static cellkeep_status limit_time(const struct session *session, const struct call *call,
                                  cellkeep_error **error)
{
    double longest = session->sessions->settings.background_timeout;
    double seconds = call->watch.seconds > 0 ? call->watch.seconds : longest;
    if (longest > 0 && seconds > longest)
        return fail(error, CELLKEEP_INVALID,
                    "a block in the background may run for %g s at most; --background-timeout "
                    "sets that",
                    longest);
    return cellkeep_block_set_timeout(call->block, seconds, error);
}

cellkeep_status background_add(struct session *session, struct call *call, cellkeep_error **error)
{
    static const struct call_handlers handlers = {.prepare = prepare, .see = see, .finish = finish};
    TRY(limit_time(session, call, error));
    AUTO(background) *background = malloc(sizeof *background);
    if (!background)
        return fail_memory(error);
    *background = (struct background){.may_fail = call->watch.may_fail,
                                      .unread = unread_output_new(room_for_unread(session))};
    memcpy(background->after, call->watch.handle, HANDLE_SIZE);
    /* The letter keeps it from being taken for a number, and from being any other caller's name. */
    background->handle[0] = 'b';
    text_random(background->handle + 1, HANDLE_SIZE - 1);

    AUTO(call) *inner = call_new(&handlers, CALL_EXECUTE, background->handle, background);
    if (!inner)
        return fail_memory(error);
    inner->is_persons = call->is_persons;
    inner->is_in_background = true;
    TRY(queue_append(session, inner, error));
    TAKE(inner)->block = TAKE(call->block);
    memcpy(call->watch.handle, background->handle, HANDLE_SIZE);
    struct background **end = &session->background;
    while (*end)
        end = &(*end)->next;
    *end = TAKE(background);
    return CELLKEEP_OK;
}
