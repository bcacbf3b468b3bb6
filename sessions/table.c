/* The sessions by owner and name: opening them within the limits, and stopping them all. */
#include "sessions/private.h"
#include "sessions/work_dir.h"

#include "support/bell.h"
#include "support/handles.h"
#include "support/text.h"
#include "support/thread.h"

#include <sys/resource.h>

static cellkeep_status make_pool(struct sessions *sessions, cellkeep_error **error)
{
    cellkeep_options *options = sessions->options;
    /* Where an executor would work in the current folder, a pool would make a temporary one. */
    if (!cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) &&
        !cellkeep_options_place_is(options, CELLKEEP_PLACE_TEMPORARY))
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, ".", error));
    AUTO(cellkeep_error) *cause = NULL;
    sessions->pool = cellkeep_pool_new(options, sessions->settings.pool_size, &cause);
    return sessions->pool ? CELLKEEP_OK : fail_with(error, &cause);
}

static cellkeep_status take_over_resuming(struct sessions *sessions, cellkeep_error **error)
{
    const char *file = cellkeep_options_text(sessions->options, CELLKEEP_OPTION_RESUME);
    if (file && !(sessions->first_file = strdup(file)))
        return fail_memory(error);
    return cellkeep_options_set_text(sessions->options, CELLKEEP_OPTION_RESUME, NULL, error);
}

struct sessions *sessions_new(const struct session_settings *settings, cellkeep_error **error)
{
    AUTO(cellkeep_executor) *trial = cellkeep_executor_new(settings->options, error);
    if (!trial)
        return NULL;
    AUTO(cellkeep_options) *options = cellkeep_options_copy(settings->options);
    AUTO(sessions) *sessions = options ? malloc(sizeof *sessions) : NULL;
    if (!sessions) {
        fail_memory(error);
        return NULL;
    }
    *sessions = (struct sessions){
        .settings = *settings,
        .options = TAKE(options),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .thread_ended = PTHREAD_COND_INITIALIZER,
        .stopped_by_person = json_object(),
    };
    sessions->settings.options = sessions->options;
    if (take_over_resuming(sessions, error) != CELLKEEP_OK)
        return NULL;
    if (settings->pool_size && make_pool(sessions, error) != CELLKEEP_OK)
        return NULL;
    return TAKE(sessions);
}

const struct session_settings *sessions_settings(const struct sessions *sessions)
{
    return &sessions->settings;
}

void sessions_stop(struct sessions *sessions)
{
    LOCK_SCOPE(&sessions->lock);
    sessions->is_stopping = true;
    for (struct session *session; (session = sessions->named);) {
        table_remove(session);
        pthread_mutex_unlock(&sessions->lock);
        session_complete_stop(session);
        pthread_mutex_lock(&sessions->lock);
    }
    while (sessions->threads)
        pthread_cond_wait(&sessions->thread_ended, &sessions->lock);
}

void sessions_free(struct sessions *sessions)
{
    if (!sessions)
        return;
    sessions_stop(sessions);
    cellkeep_pool_free(sessions->pool);
    cellkeep_options_free(sessions->options);
    pthread_cond_destroy(&sessions->thread_ended);
    free(sessions->first_file);
    json_decref(sessions->stopped_by_person);
    pthread_mutex_destroy(&sessions->lock);
    free(sessions);
}

void session_await_end(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    while (!session->has_ended)
        pthread_cond_wait(&session->sessions->thread_ended, &session->sessions->lock);
}

void table_note_thread_end(struct session *session)
{
    struct sessions *sessions = session->sessions;
    pthread_mutex_lock(&sessions->lock);
    session->has_ended = true;
    pthread_mutex_unlock(&sessions->lock);
    table_let_go(session);
}

void table_let_go(struct session *session)
{
    struct sessions *sessions = session->sessions;
    session_unref(session);
    LOCK_SCOPE(&sessions->lock);
    sessions->threads--;
    pthread_cond_broadcast(&sessions->thread_ended);
}

static void give_room(const struct sessions *sessions)
{
    if (sessions->settings.all_sessions)
        quota_give(sessions->settings.all_sessions, 1);
}

bool table_remove(struct session *session)
{
    if (life_of(session)->is_ending)
        return false;
    struct session **at = &session->sessions->named;
    while (*at != session)
        at = &(*at)->next;
    *at = session->next;
    session_note(session, ON_TOLD_TO_END);
    session->is_freeing_name = true;
    give_room(session->sessions);
    return true;
}

static struct session *find(struct sessions *sessions, const char *owner, const char *name)
{
    for (struct session *session = sessions->named; session; session = session->next)
        if (text_equals(session->owner, owner) && text_equals(session->name, name))
            return session;
    return NULL;
}

/* `left_out` may be NULL. */
static void list(struct sessions *sessions, const char *owner, const struct session *left_out,
                 struct buffer *names)
{
    size_t count = 0;
    for (struct session *session = sessions->named; session; session = session->next)
        if (session != left_out && text_equals(session->owner, owner))
            buffer_printf(names, "%s'%s'", count++ ? ", " : "", session->name);
}

/* Those of an owner and of all its chats. */
static size_t count_with_chats(const struct sessions *sessions, const char *owner)
{
    size_t count = 0, size = strcspn(owner, "/");
    for (const struct session *session = sessions->named; session; session = session->next)
        count += strcspn(session->owner, "/") == size && strncmp(session->owner, owner, size) == 0;
    return count;
}

static cellkeep_status take_room(struct sessions *sessions, const char *owner, const char *name,
                                 cellkeep_error **error)
{
    if (sessions->is_stopping)
        return fail(error, CELLKEEP_UNAVAILABLE, "the server is stopping");
    if (find(sessions, owner, name))
        return fail(error, CELLKEEP_INVALID, "there is a session '%s' already", name);
    AUTO_BUFFER names = BUFFER(MIB);
    list(sessions, owner, NULL, &names);
    bool is_full = count_with_chats(sessions, owner) >= sessions->settings.max_sessions;
    if (is_full && !names.size)
        return fail(error, CELLKEEP_BUSY,
                    "this server's limit on sessions is %zu, and other chats have them all; try "
                    "again later",
                    sessions->settings.max_sessions);
    if (is_full)
        return fail(error, CELLKEEP_BUSY,
                    "this server's limit on sessions is %zu; use or close one that is open: %s",
                    sessions->settings.max_sessions, buffer_text(&names));
    struct quota *all = sessions->settings.all_sessions;
    if (all && !quota_take(all, 1))
        return fail(error, CELLKEEP_BUSY,
                    "this server's limit on all owners' sessions is %zu; use or close one that is "
                    "open, or try again later",
                    all->limit);
    return CELLKEEP_OK;
}

/* A fork that was saved must not come back in its source's work directory. */
static cellkeep_status fit_to_mark(cellkeep_options *options, enum fork_mark mark,
                                   cellkeep_error **error)
{
    if (mark == MARK_ISOLATED)
        return cellkeep_options_isolate(options, error);
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, NULL, error));
    return cellkeep_options_set_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, error);
}

/* `opener` may be NULL. */
static cellkeep_status fit_options(struct session *session, const struct call *opener,
                                   cellkeep_error **error)
{
    struct sessions *sessions = session->sessions;
    const char *slash = strchr(session->owner, '/');
    bool fits_chat = slash && sessions->settings.fit_to_chat;
    bool fits_call = opener && opener->handlers->fit;
    bool has_other_file = sessions->first_file && sessions->settings.keeps_saved_names;
    if (session->slot && slot_has_save(session->slot) && !has_other_file)
        session->mark = slot_read_mark(session->slot);
    if (!fits_chat && !fits_call && !session->mark)
        return CELLKEEP_OK;
    if (!(session->options = cellkeep_options_copy(sessions->options)))
        return fail_memory(error);
    if (fits_chat)
        TRY(sessions->settings.fit_to_chat(session->options, slash + 1, error));
    if (fits_call)
        TRY(opener->handlers->fit(opener, session->options, error));
    return session->mark ? fit_to_mark(session->options, session->mark, error) : CELLKEEP_OK;
}

static cellkeep_status give_executor(struct session *session, const struct call *opener,
                                     cellkeep_error **error)
{
    TRY(fit_options(session, opener, error));
    if (!session->options && session->sessions->pool)
        session->executor = cellkeep_pool_take(session->sessions->pool, 0, NULL);
    AUTO(cellkeep_error) *cause = NULL;
    if (!session->executor)
        session->executor = cellkeep_executor_new(session_options(session), &cause);
    return session->executor ? CELLKEEP_OK : fail_with(error, &cause);
}

static cellkeep_status start_thread(struct session *session, cellkeep_error **error)
{
    pthread_t thread;
    if (!thread_start(&thread, session_thread_run, session))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start a thread for the session");
    pthread_detach(thread);
    session->sessions->threads++;
    return CELLKEEP_OK;
}

/* With the lock held, which keeps the new thread waiting. The only reference is that thread's. */
static struct session *open_session(struct sessions *sessions, const char *owner, const char *name,
                                    void *data, const struct call *opener, bool for_fork,
                                    cellkeep_error **error)
{
    if (take_room(sessions, owner, name, error) != CELLKEEP_OK)
        return NULL;
    struct session *session = session_new(sessions, owner, name, data, error);
    if (!session) {
        give_room(sessions);
        return NULL;
    }
    session->life = for_fork ? LIFE_FORKING : LIFE_UNSTARTED;
    session->place = ++sessions->places_so_far;
    if ((!for_fork && give_executor(session, opener, error) != CELLKEEP_OK) ||
        start_thread(session, error) != CELLKEEP_OK) {
        give_room(sessions);
        session_unref(session);
        return NULL;
    }
    struct session **end = &sessions->named;
    while (*end)
        end = &(*end)->next;
    *end = session;
    deeds_note_opening(session);
    return session;
}

struct session *sessions_open(struct sessions *sessions, const char *owner, const char *name,
                              void *data, cellkeep_error **error)
{
    LOCK_SCOPE(&sessions->lock);
    struct session *session = open_session(sessions, owner, name, data, NULL, false, error);
    return session ? session_ref(session) : NULL;
}

struct session *sessions_open_empty(struct sessions *sessions, const char *owner, const char *name,
                                    bool is_saved, cellkeep_error **error)
{
    LOCK_SCOPE(&sessions->lock);
    struct session *session = open_session(sessions, owner, name, NULL, NULL, true, error);
    if (!session)
        return NULL;
    session->is_servers_own = true;
    if (!is_saved)
        slot_free(TAKE(session->slot));
    return session_ref(session);
}

void session_fill(struct session *session, cellkeep_executor *executor)
{
    pthread_mutex_lock(&session->executor_lock);
    session->executor = executor;
    pthread_mutex_unlock(&session->executor_lock);
    if (!executor)
        session_stop(session);
    LOCK_SCOPE(&session->sessions->lock);
    session_note(session, ON_LEFT_UNFORKED);
    bell_ring(session->bell);
}

void session_fill_by_fork(struct session *session, struct call *call)
{
    call->fork = session_ref(session);
}

struct session *session_open_fork(struct session *source, struct call *call, const char *name,
                                  void *data, cellkeep_error **error)
{
    /* Each fork takes a score of descriptors in this process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    AUTO(cellkeep_options) *own = source->options ? cellkeep_options_copy(source->options) : NULL;
    if (source->options && !own) {
        fail_memory(error);
        return NULL;
    }
    LOCK_SCOPE(&source->sessions->lock);
    struct session *fork =
        open_session(source->sessions, source->owner, name, data, NULL, true, error);
    if (!fork)
        return NULL;
    fork->options = TAKE(own);
    fork->lease = source->lease;
    bool copies = cellkeep_options_flag(source->sessions->options, CELLKEEP_OPTION_UNDO_FILES);
    fork->mark = call->isolates_fork ? MARK_ISOLATED
                 : source->mark      ? source->mark
                 : copies            ? MARK_COPIED
                                     : MARK_NONE;
    if (!call->isolates_fork && !copies)
        fork->place = source->place;
    call->fork = session_ref(fork);
    return session_ref(fork);
}

struct session *sessions_find(struct sessions *sessions, const char *owner, const char *name)
{
    LOCK_SCOPE(&sessions->lock);
    struct session *session = find(sessions, owner, name);
    return session ? session_ref(session) : NULL;
}

void sessions_list(struct sessions *sessions, const char *owner, struct buffer *names)
{
    LOCK_SCOPE(&sessions->lock);
    list(sessions, owner, NULL, names);
}

json_t *sessions_names(struct sessions *sessions, const char *owner)
{
    LOCK_SCOPE(&sessions->lock);
    json_t *names = json_array();
    for (const struct session *session = sessions->named; session; session = session->next) {
        const char *rest =
            text_starts(session->owner, owner) ? session->owner + strlen(owner) : "?";
        if (!*rest || *rest == '/')
            json_array_append_new(names, json_sprintf("%s/%s", rest + !!*rest, session->name));
    }
    return names;
}

size_t sessions_count_busy(struct sessions *sessions)
{
    LOCK_SCOPE(&sessions->lock);
    size_t count = 0;
    for (const struct session *session = sessions->named; session; session = session->next)
        count += queue_is_busy(session) || queue_count_waiting(session);
    return count;
}

void session_list_others(struct session *session, struct buffer *names)
{
    LOCK_SCOPE(&session->sessions->lock);
    list(session->sessions, session->owner, session, names);
}

bool table_shares_place(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    for (const struct session *other = session->sessions->named; other; other = other->next)
        if (other != session && other->place == session->place)
            return true;
    return false;
}

bool sessions_open_for(const struct sessions *sessions, const struct call *call)
{
    switch (call->operation) {
    case CALL_EXECUTE:
    case CALL_BACKGROUND:
    case CALL_PUT_FILE:
        return true;
    case CALL_GET_FILE:
    case CALL_LIST_FILES:
        /* A work directory that lasts is the same under every name. */
        return !work_dir_is_temporary(sessions->options);
    default:
        return false;
    }
}

cellkeep_status sessions_submit(struct sessions *sessions, const char *owner, const char *name,
                                bool may_open, struct call *call, cellkeep_error **error)
{
    may_open = may_open || sessions_have_save(sessions, owner, name);
    LOCK_SCOPE(&sessions->lock);
    struct session *session = find(sessions, owner, name);
    if (!session && !may_open)
        return fail(error, CELLKEEP_NOT_STARTED, "there is no session '%s'", name);
    AUTO(cellkeep_error) *cause = NULL;
    if (!session && !(session = open_session(sessions, owner, name, NULL, call, false, &cause)))
        return fail_with(error, &cause);
    return queue_add(session, call, error);
}

void sessions_cancel(struct sessions *sessions, const char *owner, const char *caller)
{
    LOCK_SCOPE(&sessions->lock);
    for (struct session *session = sessions->named; session; session = session->next)
        if (text_equals(session->owner, owner))
            queue_cancel(session, caller);
}
