/* What a session does about saved files: those that a caller names, and its own in the store. */
#include "sessions/private.h"

#include "sessions/record_text.h"
#include "sessions/stamp.h"
#include "sessions/sweep.h"
#include "support/clock.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

/* A session of that name may be just letting go. */
#define WAIT_FOR_LOCK SECOND
#define MAX_KEPT_NAMED 5

static const struct store_settings *store_of(const struct session *session)
{
    return &session->sessions->settings.store;
}

struct slot *saving_new_slot(const struct sessions *sessions, const char *owner, const char *name)
{
    const struct store_settings *store = &sessions->settings.store;
    if (!store->dir)
        return NULL;
    AUTO_FREE char *folder = store_folder(store, owner), *stem = store_stem(name);
    return slot_new(folder, stem);
}

bool sessions_have_save(const struct sessions *sessions, const char *owner, const char *name)
{
    AUTO(slot) *slot = saving_new_slot(sessions, owner, name);
    return slot && slot_has_save(slot);
}

cellkeep_status saving_begin(struct session *session, const struct call *call,
                             cellkeep_error **error)
{
    const struct file_arguments *file = &call->file;
    const struct slot *slot = session->slot;
    bool is_for_store =
        slot && (file->local_path == slot->pending || file->local_path == slot->autosave);
    /* Any other file goes to another session, with another agent. */
    json_auto_t *deeds = is_for_store ? deeds_to_json(session) : NULL;
    AUTO_FREE char *record = record_to_text(&session->record, deeds);
    if (!record)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the session's record");
    if (is_for_store && !slot_write_mark(slot, session->mark))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write in %s", slot->folder);
    if (call->operation == CALL_UPDATE_AUTOSAVE)
        return cellkeep_executor_begin_update_autosave(session->executor, file->local_path, record,
                                                       file->max_size, error);
    return (file->is_portable ? cellkeep_executor_begin_save_portable
                              : cellkeep_executor_begin_save)(
        session->executor, file->local_path, file->with_work_dir, record, file->max_size, error);
}

cellkeep_status saving_check_whole(const struct call *call, const struct call_outcome *outcome,
                                   cellkeep_error **error)
{
    json_auto_t *report = json_read(outcome->json, outcome->size, NULL);
    const json_t *first = json_array_get(json_object_get(report, "not_saved"), 0);
    if (!first || json_is_true(json_object_get(report, "exact")))
        return CELLKEEP_OK;
    unlink(call->file.local_path);
    return fail(error, CELLKEEP_UNAVAILABLE, "a save would lack '%s' (%s), and has no image: %s",
                json_text_or(first, "name", ""), json_text_or(first, "reason", ""),
                json_text_or(report, "why_not_exact", "none was asked for"));
}

/* ---- What callers are told ---- */

/* Replaces what no caller has heard yet with the lines of `news`, and one on the kept saves. */
static void set_news(struct session *session, struct buffer *news)
{
    json_t *kept = slot_list_kept(session->slot);
    size_t count = json_array_size(kept);
    if (count)
        buffer_add(news, count == 1
                             ? "an earlier save is kept, since it has what a later one lacks"
                             : "earlier saves are kept, since they have what later ones lack");
    for (size_t i = 1; i <= count && i <= MAX_KEPT_NAMED; i++)
        buffer_printf(news, "%s%s", i == 1 ? ": " : ", ",
                      json_string_value(json_array_get(kept, count - i)));
    if (count > MAX_KEPT_NAMED)
        buffer_printf(news, " and %zu more", count - MAX_KEPT_NAMED);
    if (count)
        buffer_add(news, session->sessions->settings.starts_on_demand
                             ? "; a file's name without " STORE_SUFFIX " is a session that has it"
                             : "; --resume FILE opens one");
    if (text_ends(buffer_text(news), "\n"))
        buffer_resize(news, news->size - 1);
    LOCK_SCOPE(&session->sessions->lock);
    free(session->store_news);
    session->store_news = buffer_take(news);
    json_decref(session->kept_saves);
    session->kept_saves = kept;
}

void session_tell_of_store(struct session *session, struct buffer *out)
{
    LOCK_SCOPE(&session->sessions->lock);
    AUTO_FREE char *news = TAKE(session->store_news);
    if (news && *news)
        buffer_printf(out, "%s%s", out->size ? "\n" : "", news);
}

cellkeep_status session_check_saved(struct session *session, cellkeep_error **error)
{
    LOCK_SCOPE(&session->sessions->lock);
    if (!session->save_failure || session->last_act == LAST_ACT_DISCARDS)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNAVAILABLE, "the session '%s' has ended without being saved",
                session->name);
}

bool session_was_resumed(struct session *session)
{
    LOCK_SCOPE(&session->sessions->lock);
    return session->was_resumed;
}

static void notify(const struct session *session, const char *sentence, bool is_loss)
{
    const struct store_settings *store = store_of(session);
    AUTO_FREE char *message = text_format("%s: %s", session->owner, sentence);
    bool has_owners = !text_equals(session->owner, SOLE_OWNER);
    if (store->notify)
        store->notify(has_owners && message ? message : sentence, is_loss);
}

/* ---- The lock ---- */

/* Its writer was killed at the last step, so nothing says what it makes needless. */
static bool rescue_pending(struct slot *slot)
{
    return (stamp_is_on(slot->pending, slot->stem) || stamp_add(slot->pending, slot->stem)) &&
           slot_commit(slot, true);
}

static cellkeep_status claim(struct session *session, struct buffer *news, cellkeep_error **error)
{
    struct slot *slot = session->slot;
    if (slot->lock >= 0)
        return CELLKEEP_OK;
    int64_t deadline = clock_now() + WAIT_FOR_LOCK;
    enum slot_locking locking;
    while ((locking = slot_lock(slot)) == SLOT_IN_USE && clock_now() < deadline)
        poll(NULL, 0, 10);
    if (locking == SLOT_IN_USE)
        return fail(error, CELLKEEP_BUSY,
                    "the session '%s' is open in another server that saves to %s; use it there, "
                    "choose another name, or try again when that has stopped",
                    session->name, store_of(session)->dir);
    if (locking == SLOT_FAILED)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write in %s", slot->folder);
    slot_take_notes(slot, news);
    bool is_rescued = rescue_pending(slot);
    if (locking == SLOT_LOCKED_AFTER_CRASH && !is_rescued)
        buffer_printf(news,
                      "the session '%s' was not saved when it last ended (its server was killed, "
                      "or the disk was full), so anything since its last save is lost\n",
                      session->name);
    slot->known = (struct stat){0};
    return CELLKEEP_OK;
}

/* For a session that did not start from the store: an autosave there is another session's. */
static cellkeep_status claim_late(struct session *session, struct buffer *news,
                                  cellkeep_error **error)
{
    if (session->slot->lock >= 0)
        return CELLKEEP_OK;
    TRY(claim(session, news, error));
    autosaving_end(session, true);
    return CELLKEEP_OK;
}

cellkeep_status saving_claim_for_fork(struct session *fork, cellkeep_error **error)
{
    AUTO_BUFFER news = BUFFER(MIB);
    AUTO(cellkeep_error) *cause = NULL;
    if (fork->slot && claim_late(fork, &news, &cause) == CELLKEEP_BUSY)
        return fail_with(error, &cause);
    return CELLKEEP_OK;
}

void saving_release(struct session *session)
{
    if (session->slot)
        slot_unlock(session->slot, true);
}

/* ---- Resuming ---- */

static bool is_kept_save(const struct slot *slot, const char *path)
{
    json_auto_t *kept = slot_list_kept(slot);
    AUTO_FREE char *real = realpath(path, NULL);
    for (size_t i = 0; i < json_array_size(kept); i++) {
        AUTO_FREE char *each = realpath(json_string_value(json_array_get(kept, i)), NULL);
        if (text_equals(real, each))
            return true;
    }
    return false;
}

static const char *first_file_of(const struct session *session)
{
    return session->is_servers_own ? NULL : session->sessions->first_file;
}

/* Whoever names a state directory means --resume for the first start alone. */
static bool prefers_first_file(const struct session *session)
{
    const struct sessions *sessions = session->sessions;
    return sessions->first_file && sessions->settings.keeps_saved_names &&
           !life_of(session)->is_in_store &&
           (store_of(session)->is_default || is_kept_save(session->slot, sessions->first_file));
}

cellkeep_status saving_choose_file(struct session *session, const char **path,
                                   cellkeep_error **error)
{
    struct slot *slot = session->slot;
    *path = first_file_of(session);
    if (!slot)
        return CELLKEEP_OK;
    AUTO_BUFFER news = BUFFER(MIB);
    AUTO(cellkeep_error) *cause = NULL;
    if (claim(session, &news, &cause) == CELLKEEP_BUSY)
        return fail_with(error, &cause);
    if (cause)
        buffer_printf(&news, "as things are, this session cannot be saved (%s)\n",
                      cellkeep_error_message(cause));
    sweep_expired(store_of(session), session->owner, slot, &news);
    bool has_autosave = autosaving_is_newest(slot) && !prefers_first_file(session);
    if (!has_autosave)
        autosaving_end(session, true);
    if (has_autosave)
        *path = slot->autosave;
    else if (access(slot->newest, F_OK) == 0 && !prefers_first_file(session))
        *path = slot->newest;
    else if (life_of(session)->is_in_store)
        buffer_printf(&news, "%s is gone, so the session begins anew\n", slot->newest);
    set_news(session, &news);
    return CELLKEEP_OK;
}

/* Adds to what no caller has heard yet. */
static void add_news(struct session *session, const struct buffer *more)
{
    AUTO_BUFFER news = BUFFER(MIB);
    session_tell_of_store(session, &news);
    buffer_printf(&news, "%s%s", news.size ? "\n" : "", buffer_text(more));
    if (text_ends(buffer_text(&news), "\n"))
        buffer_resize(&news, news.size - 1);
    LOCK_SCOPE(&session->sessions->lock);
    session->store_news = buffer_take(&news);
}

const char *saving_pass_over_autosave(struct session *session, const cellkeep_error *cause)
{
    struct slot *slot = session->slot;
    AUTO_FREE char *kept = slot_keep_autosave(slot);
    AUTO_BUFFER news = BUFFER(MIB);
    buffer_printf(&news,
                  "what the session did since its last save did not resume (%s), and is in %s",
                  cellkeep_error_message(cause), kept ? kept : slot->autosave);
    add_news(session, &news);
    return access(slot->newest, F_OK) == 0 ? slot->newest : first_file_of(session);
}

void saving_end_start(struct session *session)
{
    struct slot *slot = session->slot;
    if (!slot || slot->lock < 0)
        return;
    AUTO_BUFFER news = BUFFER(KIB);
    autosaving_tell_missing(session, &news);
    if (news.size)
        add_news(session, &news);
    if (slot->before_crash.blocks)
        slot_write_progress(slot, session->blocks, session->origin);
    slot->before_crash = (struct progress){0};
    LOCK_SCOPE(&session->sessions->lock);
    session->autosave.blocks = session->blocks;
}

/* Notes that the session has all that the store's newest save holds, if the report has its id. */
static void note_origin(struct session *session, const json_t *report)
{
    const char *id = json_text_or(report, "id", NULL);
    free(session->origin);
    session->origin = id ? strdup(id) : NULL;
}

/* A session that has all of it also has what the newest save holds, if the one before had that. */
static void take_over_autosave(struct session *session, bool is_whole)
{
    struct slot *slot = session->slot;
    const char *origin = slot->before_crash.origin;
    slot_remember(slot);
    free(session->origin);
    session->origin = is_whole && *origin ? strdup(origin) : NULL;
    if (is_whole)
        return;
    AUTO_FREE char *kept = slot_keep_autosave(slot);
    AUTO_BUFFER news = BUFFER(MIB);
    buffer_printf(&news, "its autosave has more than came back, and is kept as %s",
                  kept ? kept : slot->autosave);
    add_news(session, &news);
    session->autosave.is_behind = kept;
}

void saving_end_resume(struct session *session, const char *path, const cellkeep_event *done)
{
    size_t size;
    const char *text = cellkeep_event_text(done, &size);
    json_auto_t *answer = json_read(text, size, NULL);
    record_clear(&session->record);
    json_auto_t *deeds = record_add_text(&session->record, json_text_or(answer, "record", ""));
    deeds_take_saved(session, deeds);
    record_add(&session->record, RECORD_REMARK, json_text_or(answer, "note", ""));
    struct slot *slot = session->slot;
    if (slot && path == slot->newest) {
        slot_remember(slot);
        note_origin(session, answer);
    } else if (slot && path == slot->autosave) {
        take_over_autosave(session, json_text_or(answer, "id", NULL));
    } else if (slot && slot->lock >= 0 && access(slot->newest, F_OK) == 0) {
        AUTO_BUFFER news = BUFFER(MIB);
        free(slot_keep(slot));
        set_news(session, &news);
    }
    LOCK_SCOPE(&session->sessions->lock);
    session->blocks = session->record.blocks;
    session->was_resumed = true;
}

void saving_explain_refusal(struct session *session, const char *path, const cellkeep_error *cause,
                            cellkeep_error **error)
{
    struct slot *slot = session->slot;
    cellkeep_status status = cellkeep_error_status(cause);
    if (!slot || path != slot->newest || status == CELLKEEP_CANCELLED)
        return;
    bool is_bad = status == CELLKEEP_INVALID && access(path, R_OK) == 0;
    AUTO_FREE char *aside = is_bad && slot->lock >= 0 ? slot_set_aside(slot) : NULL;
    if (aside)
        fail(error, status,
             "the saved session '%s' did not resume (%s). Its file is now %s, and the next start "
             "is a new session",
             session->name, cellkeep_error_message(cause), aside);
    else
        fail(error, status,
             "the saved session '%s' did not resume (%s). Its file stays for the next try; to "
             "begin anew, %smove %s away",
             session->name, cellkeep_error_message(cause),
             session->sessions->settings.starts_on_demand ? "close the session, or " : "", path);
}

/* ---- Saving ---- */

/* The save will take the autosave's place too. */
static size_t room_for_save(const struct session *session, const char *replaced)
{
    struct stat autosave;
    return sweep_room(store_of(session), session->owner, replaced) +
           (stat(session->slot->autosave, &autosave) == 0 ? (size_t)autosave.st_size : 0);
}

cellkeep_status saving_prepare(struct session *session, struct call *save, struct buffer *news,
                               cellkeep_error **error)
{
    struct slot *slot = session->slot;
    TRY(claim_late(session, news, error));
    /* Somebody may have tidied it away. */
    folder_make(slot->folder, 0700);
    sweep_expired(store_of(session), session->owner, slot, news);
    size_t room = room_for_save(session, slot->newest);
    /* To the library, 0 is no limit. */
    save->file.max_size = room ? room : 1;
    save->file.local_path = slot->pending;
    return CELLKEEP_OK;
}

static bool has_lost_work_dir(const struct session *session)
{
    struct stat work_dir;
    return fstat(session->work_dir, &work_dir) == 0 && !work_dir.st_nlink;
}

static bool supersedes_autosave(const struct session *session, const json_t *report)
{
    return json_is_true(json_object_get(report, "exact")) &&
           !json_is_true(json_object_get(report, "was_lost")) &&
           !json_is_true(json_object_get(report, "misses_files")) &&
           session->last_act != LAST_ACT_AFTER_LOSS && !has_lost_work_dir(session);
}

/* Whether the new save has all that the newest one holds, but for what code has dropped. */
static bool supersedes(const struct session *session, const json_t *report)
{
    if (!session->origin || !slot_is_as_remembered(session->slot) || has_lost_work_dir(session))
        return false;
    const json_t *ids = json_object_get(report, "supersedes");
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (text_equals(json_string_value(json_array_get(ids, i)), session->origin))
            return true;
    return json_is_null(ids);
}

/* Saves are written side by side. Only this step takes turns, among all of the owner's sessions in
 * any process, so that two cannot count on the same room. */
static cellkeep_status commit(struct session *session, bool keeps, cellkeep_error **error)
{
    const struct store_settings *store = store_of(session);
    struct slot *slot = session->slot;
    struct stat pending;
    if (!stamp_add(slot->pending, slot->stem) || stat(slot->pending, &pending) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot save to %s", slot->newest);
    AUTO_FREE char *folder = store_owner_folder(store, session->owner);
    AUTO_CLOSE int turn = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    flock(turn, LOCK_EX);
    size_t room = room_for_save(session, keeps ? NULL : slot->newest);
    if ((size_t)pending.st_size > room)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "cannot save to %s: the session takes more than the %zu bytes allowed",
                    slot->newest, room);
    if (!slot_commit(slot, keeps))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot save to %s", slot->newest);
    return CELLKEEP_OK;
}

/* The library's words have the name that the file had on its way. */
static char *with_final_name(const struct slot *slot, const char *text)
{
    const char *found = strstr(text, slot->pending);
    return found ? text_format("%.*s%s%s", (int)(found - text), text, slot->newest,
                               found + strlen(slot->pending))
                 : strdup(text);
}

/* For a session that ends. */
static void tell_of_loss(struct session *session, const char *what, const char *why)
{
    AUTO_FREE char *sentence =
        text_format("the session '%s' %s when it last ended (%s)", session->name, what, why);
    notify(session, sentence ? sentence : why, true);
    struct slot *slot = session->slot;
    if (slot->lock >= 0)
        slot_unlock(slot, sentence && slot_leave_note(slot, sentence));
}

void saving_tell_of_failure(struct session *session, const cellkeep_error *failure, bool lives_on)
{
    const char *why = cellkeep_error_message(failure);
    AUTO_BUFFER news = BUFFER(MIB);
    buffer_printf(&news, "the session '%s' was not saved (%s)%s", session->name, why,
                  lives_on ? ", so it stays open" : "");
    pthread_mutex_lock(&session->sessions->lock);
    bool is_new = !text_equals(session->save_failure, why);
    free(session->save_failure);
    session->save_failure = strdup(why);
    pthread_mutex_unlock(&session->sessions->lock);
    if (!lives_on)
        tell_of_loss(session, "was not saved", why);
    else if (is_new)
        notify(session, buffer_text(&news), false);
    buffer_add(&news, "\n");
    set_news(session, &news);
}

cellkeep_status saving_conclude(struct session *session, const struct call_outcome *outcome,
                                struct buffer *news, cellkeep_error **error)
{
    struct slot *slot = session->slot;
    if (outcome->error) {
        AUTO_FREE char *why = with_final_name(slot, cellkeep_error_message(outcome->error));
        return why ? fail(error, cellkeep_error_status(outcome->error), "%s", why)
                   : fail_memory(error);
    }
    json_auto_t *report = json_read(outcome->json, outcome->size, NULL);
    bool keeps = access(slot->newest, F_OK) == 0 && !supersedes(session, report);
    cellkeep_status status = commit(session, keeps, error);
    if (status != CELLKEEP_OK) {
        unlink(slot->pending);
        return status;
    }
    note_origin(session, report);
    slot_write_progress(slot, session->blocks, session->origin);
    autosaving_end(session, !supersedes_autosave(session, report));
    AUTO_FREE char *note = with_final_name(slot, json_text_or(report, "note", ""));
    buffer_printf(news, "%s\n", note ? note : "");
    set_news(session, news);
    AUTO_FREE char *warning =
        keeps ? text_format("the session '%s' lacks some of what it had at its last save, so that "
                            "one is kept beside %s",
                            session->name, slot->newest)
              : NULL;
    if (warning)
        notify(session, warning, false);
    pthread_mutex_lock(&session->sessions->lock);
    free(TAKE(session->save_failure));
    bool ends_unheard = life_of(session)->is_ending;
    bool was_lost = session->last_act == LAST_ACT_AFTER_LOSS ||
                    json_is_true(json_object_get(report, "was_lost"));
    pthread_mutex_unlock(&session->sessions->lock);
    if (was_lost && ends_unheard)
        tell_of_loss(session, "was saved without its variables", "its kernel had been lost");
    else if (was_lost)
        slot_leave_note(slot, "the kernel was lost before the last save, with all its variables");
    return CELLKEEP_OK;
}

/* ---- Ending for good ---- */

void saving_forget(struct session *session)
{
    struct slot *slot = session->slot;
    AUTO_BUFFER news = BUFFER(MIB);
    bool has_save = slot && slot->lock >= 0 && access(slot->newest, F_OK) == 0;
    /* Whoever ends a session gives up what it has, not what it failed to get back. */
    if (has_save && !session->origin && session_is_started(session))
        free(slot_keep(slot));
    else if (has_save && unlink(slot->newest) == 0 && life_of(session)->is_in_store)
        buffer_printf(&news, "removed what it had saved, %s\n", slot->newest);
    autosaving_end(session, false);
    if (slot && slot->lock >= 0)
        slot_write_mark(slot, MARK_NONE);
    if (slot)
        set_news(session, &news);
    free(TAKE(session->origin));
    LOCK_SCOPE(&session->sessions->lock);
    session->was_resumed = false;
}

cellkeep_status saving_prepare_to_forget(struct session *session, cellkeep_error **error)
{
    AUTO_BUFFER news = BUFFER(MIB);
    return session->slot && slot_has_save(session->slot) ? claim(session, &news, error)
                                                         : CELLKEEP_OK;
}
