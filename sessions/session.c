/* A session's life as an object, and what can be learnt of it without a call. */
#include "sessions/background.h"
#include "sessions/private.h"

#include "sessions/work_dir.h"
#include "support/bell.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

struct session *session_new(struct sessions *sessions, const char *owner, const char *name,
                            void *data, cellkeep_error **error)
{
    struct session *session = malloc(sizeof *session);
    if (!session) {
        fail_memory(error);
        return NULL;
    }
    *session = (struct session){
        .sessions = sessions,
        .owner = strdup(owner),
        .name = strdup(name),
        .data = data,
        .references = 1,
        .life = LIFE_UNSTARTED,
        .work_dir = -1,
        .slot = saving_new_slot(sessions, owner, name),
        .executor_lock = PTHREAD_MUTEX_INITIALIZER,
        .last_used = clock_now(),
    };
    record_init(&session->record, &sessions->settings.record);
    scene_init(&session->scene);
    session->bell = bell_new();
    if (session->bell < 0)
        fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make an event loop");
    else if (!session->owner || !session->name || (sessions->settings.store.dir && !session->slot))
        fail_memory(error);
    else
        return session;
    session_unref(session);
    return NULL;
}

struct session *session_ref(struct session *session)
{
    session->references++;
    return session;
}

void session_unref(struct session *session)
{
    if (!session || --session->references)
        return;
    cellkeep_executor_free(session->executor);
    cellkeep_options_free(session->options);
    record_free(&session->record);
    scene_free(&session->scene);
    json_decref(session->deeds.list);
    background_free_all(session);
    close_descriptor(&session->work_dir);
    close_descriptor(&session->bell);
    pthread_mutex_destroy(&session->executor_lock);
    slot_free(session->slot);
    free(session->origin);
    free(session->autosave.failure);
    free(session->store_news);
    free(session->save_failure);
    json_decref(session->kept_saves);
    free(session->reserved_for);
    free(session->owner);
    free(session->name);
    free(session);
}

/* One that has started keeps its name until its thread has saved it. The thread is told last, so
 * that on_ended cannot overtake on_name_freed. */
void session_complete_stop(struct session *session)
{
    struct sessions *sessions = session->sessions;
    if (!(session->slot && session_is_started(session)))
        door_tell_name_freed(session);
    LOCK_SCOPE(&sessions->lock);
    session->is_freeing_name = false;
    bell_ring(session->bell);
}

void session_end(struct session *session, enum last_act last_act)
{
    pthread_mutex_lock(&session->sessions->lock);
    bool was_named = table_remove(session);
    if (was_named)
        session->last_act = last_act;
    pthread_mutex_unlock(&session->sessions->lock);
    if (was_named)
        session_complete_stop(session);
}

void session_stop(struct session *session)
{
    session_end(session, LAST_ACT_SAVES);
}

void session_discard(struct session *session)
{
    session_end(session, LAST_ACT_DISCARDS);
}

void session_touch(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    session->last_used = clock_now();
}

void session_renew_lease(struct session *session, double seconds)
{
    LOCK_SCOPE(&session->sessions->lock);
    session->lease = seconds;
    session->renewed_at = clock_now();
    bell_ring(session->bell);
}

bool session_is_ending(struct session *session)
{
    return life_of(session)->is_ending;
}

bool session_is_started(struct session *session)
{
    return life_of(session)->is_started;
}

static char *describe(struct session *session)
{
    LOCK_SCOPE(&session->executor_lock);
    return session->executor ? cellkeep_executor_describe(session->executor) : NULL;
}

bool session_has_copied_files(const struct session *session)
{
    return session->mark != MARK_NONE;
}

static bool has_temporary_files(const struct session *session)
{
    return session_has_copied_files(session) || work_dir_is_temporary(session_options(session));
}

json_t *session_status(struct session *session)
{
    pthread_mutex_lock(&session->sessions->lock);
    bool is_started = life_of(session)->is_started, is_busy = queue_is_busy(session);
    json_int_t blocks = (json_int_t)session->blocks;
    json_int_t waiting = (json_int_t)queue_count_waiting(session);
    json_int_t idle_seconds = is_busy ? 0 : (clock_now() - session->last_used) / SECOND;
    const char *word = life_of(session)->status;
    if (!word)
        word = is_busy ? "busy" : "idle";
    const char *failure = session->save_failure;
    json_t *of_store = json_pack(
        "{so so}", "kept_saves",
        session->kept_saves ? json_deep_copy(session->kept_saves) : json_array(), "save_failure",
        failure ? json_from_bytes(failure, strlen(failure)) : json_null());
    failure = session->autosave.failure;
    json_object_set_new(of_store, "saved_blocks",
                        json_integer((json_int_t)session->autosave.blocks));
    json_object_set_new(of_store, "autosave_failure",
                        failure ? json_from_bytes(failure, strlen(failure)) : json_null());
    pthread_mutex_unlock(&session->sessions->lock);

    json_t *status = json_pack("{ss ss sI sI sI sf}", "name", session->name, "status", word,
                               "blocks", blocks, "waiting", waiting, "idle_seconds", idle_seconds,
                               "idle_timeout", session->sessions->settings.idle_timeout);
    json_object_set_new(status, "temporary_work_dir", json_boolean(has_temporary_files(session)));
    json_object_update_new(status, of_store);
    AUTO_FREE char *description = is_started ? describe(session) : NULL;
    json_auto_t *facts = description ? json_read(description, strlen(description), NULL) : NULL;
    json_object_update_missing(status, facts);
    return status;
}

bool session_can_run(struct session *session, const char *language)
{
    LOCK_SCOPE(&session->executor_lock);
    return session->executor && cellkeep_executor_can_run(session->executor, language);
}

cellkeep_executor *session_new_executor_beside(struct session *session, const char *kernel,
                                               cellkeep_error **error)
{
    LOCK_SCOPE(&session->executor_lock);
    if (session->executor && session_is_started(session))
        return cellkeep_executor_new_beside(session->executor, kernel, error);
    fail(error, CELLKEEP_NOT_STARTED, "session '%s' is not running", session->name);
    return NULL;
}

static bool is_running_for(struct session *session, const char *caller)
{
    LOCK_SCOPE(&session->sessions->lock);
    return session->running && text_equals(session->running->caller, caller);
}

void session_send_input(struct session *session, const char *caller, const char *line)
{
    /* Held first, so that another caller's block cannot begin after the check. */
    LOCK_SCOPE(&session->executor_lock);
    if (is_running_for(session, caller))
        cellkeep_executor_send_input(session->executor, line, NULL);
}

cellkeep_status session_use_executor(struct session *session, executor_use *use, void *data,
                                     cellkeep_error **error)
{
    LOCK_SCOPE(&session->executor_lock);
    if (!session->executor)
        return fail(error, CELLKEEP_NOT_STARTED, "session '%s' is not running", session->name);
    return use(session->executor, data, error);
}

const cellkeep_options *session_options(const struct session *session)
{
    return session->options ? session->options : session->sessions->options;
}

const char *session_name(const struct session *session)
{
    return session->name;
}

const struct session_settings *session_settings(const struct session *session)
{
    return &session->sessions->settings;
}

void session_tell_discarded(struct session *session, struct buffer *out)
{
    if (has_temporary_files(session) && session_is_started(session) && !table_shares_place(session))
        work_dir_tell_discarded(out, session->work_dir);
}

struct record *session_record(struct session *session)
{
    return &session->record;
}

void *session_data(const struct session *session)
{
    return session->data;
}

void session_set_data(struct session *session, void *data)
{
    session->data = data;
}

int session_work_dir(const struct session *session)
{
    return session->work_dir;
}
