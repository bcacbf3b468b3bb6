/* One sandbox's life: starting, pausing, resuming and ending. */
#include "servers/e2b/contexts.h"
#include "servers/e2b/shell.h"

#include "servers/http/exchange.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"

#include <stdio.h>

struct sandbox *sandbox_new(struct sandboxes *all, const char *id, json_t *terms)
{
    json_auto_t *own = terms;
    AUTO(sandbox) *sandbox = own ? malloc(sizeof *sandbox) : NULL;
    if (!sandbox)
        return NULL;
    *sandbox = (struct sandbox){.all = all,
                                .references = 1,
                                .terms = TAKE(own),
                                .folder = -1,
                                .life = PTHREAD_MUTEX_INITIALIZER,
                                .down_bell = bell_new(),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .user_left = PTHREAD_COND_INITIALIZER};
    if (id)
        snprintf(sandbox->id, sizeof sandbox->id, "%s", id);
    else
        text_random(sandbox->id, sizeof sandbox->id);
    snprintf(sandbox->scope, sizeof sandbox->scope, "%s/" SANDBOX_PREFIX "%s", all->owner->name,
             sandbox->id);
    return sandbox->down_bell >= 0 && contexts_add_main(sandbox) ? TAKE(sandbox) : NULL;
}

struct sandbox *sandbox_ref(struct sandbox *sandbox)
{
    sandbox->references++;
    return sandbox;
}

void sandbox_unref(struct sandbox *sandbox)
{
    if (!sandbox || --sandbox->references)
        return;
    contexts_free(sandbox);
    json_decref(sandbox->terms);
    close_descriptor(&sandbox->folder);
    close_descriptor(&sandbox->down_bell);
    pthread_mutex_destroy(&sandbox->life);
    pthread_mutex_destroy(&sandbox->lock);
    pthread_cond_destroy(&sandbox->user_left);
    free(sandbox);
}

struct session *sandbox_session(const struct sandbox *sandbox)
{
    return sandbox->contexts->session;
}

struct session *sandbox_open_session(struct sandbox *sandbox, const char *name, bool is_saved,
                                     struct refusal *refusal)
{
    struct owner *owner = sandbox->all->owner;
    AUTO(cellkeep_error) *error = NULL;
    struct session *session =
        sessions_open_empty(owner->sessions, sandbox->scope, name, is_saved, &error);
    if (!session && cellkeep_error_status(error) == CELLKEEP_BUSY)
        refuse(refusal, MHD_HTTP_TOO_MANY_REQUESTS, "sessions",
               "each running sandbox and each further context is a session, of which one owner may "
               "have %zu and all %zu (the server's --max-sessions and --max-total-sessions)",
               owner->quotas[LIMIT_SESSIONS].limit, owner->owners->totals[LIMIT_SESSIONS].limit);
    else if (!session)
        refuse_for_library(refusal, error);
    return session;
}

/* ---- With `life` held ---- */

static int64_t time_after(int seconds)
{
    return wire_now() + seconds * INT64_C(1000);
}

static bool fork_from(struct sandbox *source, struct session *session, int client,
                      struct refusal *refusal)
{
    AUTO(call) *call = errand_new_call(CALL_FORK);
    if (call && (call->fork_options = cellkeep_fork_options_new()))
        cellkeep_fork_options_set_isolated(call->fork_options, true);
    struct errand errand;
    errand_begin(&errand, sandbox_session(source), call && call->fork_options ? TAKE(call) : NULL,
                 session);
    return errand_await(&errand, (struct patience){client, source->down_bell}, refusal);
}

/* After a failure, the caller ends the session. */
static bool come_up(struct sandbox *sandbox, struct origin origin, int client,
                    struct refusal *refusal)
{
    struct sandbox_template *recipe =
        templates_find(&sandbox->all->templates, wire_text(sandbox->terms, "template"), refusal);
    struct session *session =
        recipe ? sandbox_open_session(sandbox, MAIN_CONTEXT, true, refusal) : NULL;
    if (!session)
        return false;
    struct variation variation = {.is_offline = wire_asks(sandbox->terms, "offline"),
                                  .is_resumed = sandbox->state != SANDBOX_NEW,
                                  .image = origin.image};
    sandbox->contexts->session = session;
    sandbox->contexts->is_unsettled = variation.is_resumed || origin.image || origin.source ||
                                      wire_asks(sandbox->terms, "envVars");
    struct patience patience = {client, sandbox->down_bell};
    return sandbox->is_up = origin.source
                                ? fork_from(origin.source, session, client, refusal)
                                : template_start(recipe, variation, session, patience, refusal);
}

static void send_users_away(struct sandbox *sandbox)
{
    sandbox->is_going_down = true;
    bell_ring(sandbox->down_bell);
    pthread_mutex_lock(&sandbox->lock);
    while (sandbox->users)
        pthread_cond_wait(&sandbox->user_left, &sandbox->lock);
    pthread_mutex_unlock(&sandbox->lock);
    shells_free(sandbox);
}

static void let_users_in(struct sandbox *sandbox)
{
    sandbox->is_going_down = false;
    bell_clear(sandbox->down_bell);
}

static void end(struct sandbox *sandbox)
{
    sandbox_note(sandbox, SANDBOX_GONE, wire_now());
    send_users_away(sandbox);
    contexts_end(sandbox, session_discard);
    sandbox->is_up = false;
    sandbox_remove_record(sandbox);
}

static bool resume(struct sandbox *sandbox, struct refusal *refusal)
{
    if (sandbox->is_up)
        return true;
    if (!sessions_have_save(sandbox->all->owner->sessions, sandbox->scope, MAIN_CONTEXT)) {
        sandbox_note(sandbox, SANDBOX_GONE, wire_now());
        return refuse_for_absence(refusal);
    }
    if (come_up(sandbox, (struct origin){0}, -1, refusal))
        return true;
    contexts_end(sandbox, session_stop);
    return false;
}

static bool is_there(const struct sandbox *sandbox, struct refusal *refusal)
{
    if (sandbox->state == SANDBOX_GONE)
        return refuse_for_absence(refusal);
    return !sandbox->is_going_down || refuse_for_drain(refusal);
}

static bool pause_now(struct sandbox *sandbox, struct refusal *refusal)
{
    if (!sandbox_write_record(sandbox))
        return refuse_for_errno(refusal, "cannot write in its state directory");
    send_users_away(sandbox);
    bool is_saved = !sandbox->is_up || contexts_save(sandbox, refusal);
    if (is_saved) {
        contexts_end(sandbox, session_discard);
        sandbox->is_up = false;
        sandbox_note(sandbox, SANDBOX_PAUSED, wire_now());
    }
    let_users_in(sandbox);
    return is_saved;
}

/* ---- The rest takes `life` ---- */

struct sandbox *sandbox_create(struct sandboxes *all, json_t *terms, struct origin origin,
                               int seconds, int client, struct refusal *refusal)
{
    char secret[65];
    text_random(secret, sizeof secret);
    AUTO(sandbox) *fresh = sandbox_new(all, NULL, json_deep_copy(terms));
    if (!fresh || json_object_update_new(fresh->terms,
                                         json_pack("{so sI}", "token",
                                                   json_sprintf("%s.%s", all->owner->name, secret),
                                                   "startedAt", (json_int_t)wire_now())) < 0) {
        refuse_for_memory(refusal);
        return NULL;
    }
    LOCK_SCOPE(&fresh->life);
    AUTO(sandbox) *sandbox = sandboxes_add(all, fresh);
    if (!sandbox) {
        refuse_for_drain(refusal);
        return NULL;
    }
    if (sandbox != fresh)
        return sandbox_connect(sandbox, seconds, refusal) ? TAKE(sandbox) : NULL;
    if (!come_up(sandbox, origin, client, refusal)) {
        end(sandbox);
        return NULL;
    }
    sandbox_note(sandbox, SANDBOX_RUNNING, time_after(seconds));
    return TAKE(sandbox);
}

bool sandbox_connect(struct sandbox *sandbox, int seconds, struct refusal *refusal)
{
    LOCK_SCOPE(&sandbox->life);
    if (!is_there(sandbox, refusal) || !resume(sandbox, refusal))
        return false;
    if (sandbox->state == SANDBOX_PAUSED || sandbox->end_at < time_after(seconds))
        sandbox_note(sandbox, SANDBOX_RUNNING, time_after(seconds));
    return true;
}

bool sandbox_set_timeout(struct sandbox *sandbox, int seconds, struct refusal *refusal)
{
    LOCK_SCOPE(&sandbox->life);
    if (!is_there(sandbox, refusal))
        return false;
    if (sandbox->state == SANDBOX_PAUSED)
        return refuse(refusal, MHD_HTTP_CONFLICT, "sandbox",
                      "the sandbox is paused; connect to it first");
    sandbox_note(sandbox, SANDBOX_RUNNING, time_after(seconds));
    return true;
}

bool sandbox_pause(struct sandbox *sandbox, struct refusal *refusal)
{
    LOCK_SCOPE(&sandbox->life);
    if (!is_there(sandbox, refusal))
        return false;
    if (sandbox->state == SANDBOX_PAUSED)
        return refuse(refusal, MHD_HTTP_CONFLICT, "sandbox", "the sandbox is paused already");
    return pause_now(sandbox, refusal);
}

bool sandbox_kill(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->life);
    bool was_there = sandbox->state != SANDBOX_GONE;
    if (was_there)
        end(sandbox);
    return was_there;
}

void sandbox_expire(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->life);
    struct refusal failure;
    if (sandbox->state != SANDBOX_RUNNING || sandbox->end_at > wire_now())
        return;
    if (!wire_asks(sandbox->terms, "autoPause")) {
        end(sandbox);
    } else if (!pause_now(sandbox, &failure)) {
        const struct owner *owner = sandbox->all->owner;
        owner->owners->settings->notice("%s: the sandbox %s was not paused (%s), so it stays open",
                                        owner->name, sandbox->id, failure.message);
        sandbox_note(sandbox, SANDBOX_RUNNING, time_after(USUAL_SECONDS));
    }
}

void sandbox_stop(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->life);
    send_users_away(sandbox);
    if (sandbox->is_up)
        sandbox_write_record(sandbox);
    contexts_stop(sandbox);
    sandbox->is_up = false;
}

bool sandbox_enter(struct sandbox *sandbox, struct refusal *refusal)
{
    LOCK_SCOPE(&sandbox->life);
    bool is_paused = sandbox->state == SANDBOX_PAUSED;
    if (!is_there(sandbox, refusal))
        return false;
    if (is_paused && !wire_asks(sandbox->terms, "autoResume"))
        return refuse(refusal, MHD_HTTP_BAD_GATEWAY, "sandbox",
                      "The sandbox was not found among those that run: it is paused, so connect "
                      "to it first");
    if (!resume(sandbox, refusal))
        return false;
    if (is_paused)
        sandbox_note(sandbox, SANDBOX_RUNNING, time_after(USUAL_SECONDS));
    sandbox_enter_again(sandbox);
    return true;
}

void sandbox_enter_again(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->lock);
    sandbox->users++;
}

void sandbox_leave(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->lock);
    sandbox->users--;
    pthread_cond_broadcast(&sandbox->user_left);
}
