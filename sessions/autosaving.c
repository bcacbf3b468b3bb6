/* With a state directory, a session keeps an autosave between its saves, so that it outlasts a
 * kill. The autosave is updated while nothing waits, and an update gives way to any call. */
#include "sessions/private.h"
#include "sessions/sweep.h"
#include "support/bell.h"
#include "support/clock.h"
#include "support/json.h"
#include "support/text.h"

#include <sys/stat.h>
#include <unistd.h>

/* So that blocks which come one after another never meet an update. */
#define QUIET_BEFORE_UPDATE (200 * MILLISECOND)
/* After an update, the session rests this many times as long as that took. */
#define REST_PER_WORK 2

static bool has_autosave(const struct session *session)
{
    return session->slot && session->slot->lock >= 0 &&
           !session->sessions->settings.store.is_default;
}

static bool changes_session(const struct call *call)
{
    if (call->operation == CALL_QUERY)
        return call->query.kind == CELLKEEP_QUERY_ROLLBACK ||
               call->query.kind == CELLKEEP_QUERY_ROLLBACK_TO_STEP ||
               (call->query.kind == CELLKEEP_QUERY_WIDGETS && *call->query.text) ||
               call->query.kind == CELLKEEP_QUERY_CHECKPOINT ||
               call->query.kind == CELLKEEP_QUERY_DROP_CHECKPOINT;
    return call->operation == CALL_EXECUTE || call->operation == CALL_SET_VALUE ||
           call->operation == CALL_PUT_FILE || call->operation == CALL_RESTART;
}

void autosaving_note_change(struct session *session, size_t blocks)
{
    if (!has_autosave(session))
        return;
    session->autosave.is_behind = true;
    slot_write_progress(session->slot, blocks, session->origin);
}

void session_note_changed_files(struct session *session)
{
    session_touch(session);
    session->autosave.lacks_files = true;
    bell_ring(session->bell);
}

void autosaving_note_files(struct session *session)
{
    if (atomic_exchange(&session->autosave.lacks_files, false))
        autosaving_note_change(session, session->blocks);
}

void autosaving_note_call(struct session *session, const struct call *call)
{
    if (changes_session(call))
        autosaving_note_change(session, session->blocks + (call->operation == CALL_EXECUTE));
}

int64_t autosaving_due(const struct session *session)
{
    if (!session->autosave.is_behind || !has_autosave(session) || !life_of(session)->is_started ||
        queue_count_waiting(session))
        return NEVER;
    int64_t quiet = session->last_used + QUIET_BEFORE_UPDATE;
    return quiet > session->autosave.rests_until ? quiet : session->autosave.rests_until;
}

struct call autosaving_prepare_update(struct session *session)
{
    struct slot *slot = session->slot;
    size_t room = sweep_room(&session->sessions->settings.store, session->owner, slot->autosave);
    return (struct call){.operation = CALL_UPDATE_AUTOSAVE,
                         .file = {.local_path = slot->autosave, .max_size = room ? room : 1}};
}

void autosaving_conclude_update(struct session *session, const cellkeep_error *error, int64_t took)
{
    if (error && cellkeep_error_status(error) == CELLKEEP_CANCELLED)
        return;
    session->autosave.is_behind = false;
    session->autosave.rests_until = clock_now() + REST_PER_WORK * took;
    LOCK_SCOPE(&session->sessions->lock);
    free(session->autosave.failure);
    session->autosave.failure = error ? strdup(cellkeep_error_message(error)) : NULL;
    session->autosave.blocks = error ? session->autosave.blocks : session->blocks;
}

void autosaving_end(struct session *session, bool is_kept)
{
    struct slot *slot = session->slot;
    if (!slot || slot->lock < 0)
        return;
    session->autosave.is_behind = false;
    if (is_kept)
        free(slot_keep_autosave(slot));
    else
        unlink(slot->autosave);
}

bool autosaving_is_newest(const struct slot *slot)
{
    struct stat autosave, save;
    if (slot->lock < 0 || stat(slot->autosave, &autosave) < 0)
        return false;
    return stat(slot->newest, &save) < 0 || autosave.st_mtim.tv_sec > save.st_mtim.tv_sec ||
           (autosave.st_mtim.tv_sec == save.st_mtim.tv_sec &&
            autosave.st_mtim.tv_nsec >= save.st_mtim.tv_nsec);
}

void autosaving_tell_missing(const struct session *session, struct buffer *news)
{
    size_t first = session->blocks + 1, last = session->slot->before_crash.blocks;
    if (first < last)
        buffer_printf(news, "blocks %zu to %zu are missing\n", first, last);
    else if (first == last)
        buffer_printf(news, "block %zu is missing\n", last);
}
