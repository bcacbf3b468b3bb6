/* What a session does about saved files: those that a caller names, and its own in the store. */
#include "sessions/private.h"

#include "sessions/record_text.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

bool saving_has_store(const struct session *session)
{
    return session->sessions->settings.store.dir;
}

static char *own_path(const struct session *session)
{
    const struct store_settings *store = &session->sessions->settings.store;
    return store->dir ? store_path(store, session->owner, session->name) : NULL;
}

bool saving_is_in_store(const struct sessions *sessions, const char *owner, const char *name)
{
    const struct store_settings *store = &sessions->settings.store;
    AUTO_FREE char *path = store->dir ? store_path(store, owner, name) : NULL;
    return path && access(path, F_OK) == 0;
}

/* Takes over `note`. */
static void set_note(struct session *session, char *note)
{
    LOCK_SCOPE(&session->sessions->lock);
    free(session->store_note);
    session->store_note = note;
}

void session_tell_of_store(struct session *session, struct buffer *out)
{
    LOCK_SCOPE(&session->sessions->lock);
    buffer_add(out, session->store_note ? session->store_note : "");
}

bool session_was_resumed(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return session->was_resumed;
}

cellkeep_status saving_begin(struct session *session, const struct call *call,
                             cellkeep_error **error)
{
    AUTO_FREE char *record = record_to_text(&session->record);
    if (!record)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the session's record");
    return cellkeep_executor_begin_save(session->executor, call->local_path, call->with_work_dir,
                                        record, call->max_size, error);
}

char *saving_choose_file(struct session *session)
{
    AUTO_FREE char *path = own_path(session);
    if (path) {
        store_sweep(&session->sessions->settings.store, path);
        set_note(session, store_take_failure(path));
    }
    if (path && access(path, F_OK) == 0)
        return TAKE(path);
    return session->sessions->first_file ? strdup(session->sessions->first_file) : NULL;
}

void saving_end_resume(struct session *session, const cellkeep_event *done)
{
    size_t size;
    const char *text = cellkeep_event_text(done, &size);
    json_auto_t *answer = json_read(text, size, NULL);
    record_clear(&session->record);
    record_add_text(&session->record, json_text_or(answer, "record", ""));
    record_add(&session->record, RECORD_REMARK, json_text_or(answer, "note", ""));
    LOCK_SCOPE(&session->sessions->lock);
    session->blocks = session->record.blocks;
    session->was_resumed = true;
}

void saving_explain_refusal(struct session *session, const char *path, const cellkeep_error *cause,
                            cellkeep_error **error)
{
    AUTO_FREE char *own = own_path(session);
    if (!text_equals(path, own))
        return;
    cellkeep_status status = cellkeep_error_status(cause);
    if (status == CELLKEEP_CANCELLED)
        return;
    store_set_aside(path);
    fail(error, status,
         "the saved session '%s' did not resume (%s). Its file now ends with " SET_ASIDE_SUFFIX
         ", and the next start is a new session",
         session->name, cellkeep_error_message(cause));
}

void saving_forget(struct session *session)
{
    AUTO_FREE char *path = own_path(session);
    if (path)
        unlink(path);
    set_note(session, NULL);
    LOCK_SCOPE(&session->sessions->lock);
    session->was_resumed = false;
}

char *saving_make_room(struct session *session, size_t *room)
{
    char *path = own_path(session);
    AUTO_FREE char *folder = path ? path_folder(path) : NULL;
    if (folder)
        folder_make(folder, 0700);
    size_t left = path ? store_sweep(&session->sessions->settings.store, path) : 0;
    /* To the library, 0 is no limit. */
    *room = left ? left : 1;
    return path;
}

void saving_note_outcome(struct session *session, const char *path,
                         const struct call_outcome *outcome)
{
    json_auto_t *answer = json_read(outcome->json, outcome->size, NULL);
    char *note = outcome->error
                     ? text_format("the session '%s' was not saved when it last ended (%s)",
                                   session->name, cellkeep_error_message(outcome->error))
                     : strdup(json_text_or(answer, "note", ""));
    if (path && note && outcome->error)
        store_note_failure(path, note);
    else if (path)
        free(store_take_failure(path));
    if (note && outcome->error && session->sessions->settings.on_discard)
        session->sessions->settings.on_discard(session->name, note);
    set_note(session, note);
}
