/* What the files of this folder share. Servers use sessions.h alone. */
#pragma once

#include "sessions/life.h"
#include "sessions/sessions.h"
#include "sessions/slot.h"
#include "support/lock.h"

struct sessions {
    struct session_settings settings;
    cellkeep_options *options;
    cellkeep_pool *pool;
    /* The option "resume", which a session's own file in the store takes the place of. */
    char *first_file;

    /* Guards the rest, and each session's queue and life. Nothing slow, and no handler, runs under
     * it. */
    pthread_mutex_t lock;
    /* Those that have a name, oldest first. */
    struct session *named;
    size_t threads;
    pthread_cond_t thread_ended;
    bool is_stopping;
    size_t places_so_far;
    /* Those whose agent has yet to hear that it was a person who stopped them. */
    json_t *stopped_by_person;
};

/* What is kept for watchers. */
struct scene {
    /* Changes when the record begins again. */
    _Atomic json_int_t epoch;
    atomic_size_t step;
    /* Guards the running block's output, and is never held for long. */
    pthread_mutex_t live_lock;
    int64_t began_at;
    struct buffer text;
    json_t *displays, *persons_steps;
    json_int_t text_version, displays_version;
    /* Only watchers take this one, for the index of the record's entries. */
    pthread_mutex_t index_lock;
    json_int_t indexed_epoch;
    struct buffer offsets;
};

struct session {
    struct sessions *sessions;
    char *owner;
    char *name;
    void *data;
    /* NULL where they are those of all sessions. */
    cellkeep_options *options;
    atomic_size_t references;
    /* Wakes the session's thread. */
    int bell;
    struct record record;
    int work_dir;
    /* The thread's own. Its files in the store, or NULL if there is no store. */
    struct slot *slot;
    /* The id of the newest save there, if the session once had all that it holds; else NULL. */
    char *origin;
    struct {
        bool is_behind;
        /* Any thread sets this. */
        atomic_bool lacks_files;
        int64_t rests_until;
        /* These two under the lock of `sessions`: its last block, and why its last update failed.
         */
        size_t blocks;
        char *failure;
    } autosave;

    /* Held around each use of the executor. NULL until a fork has made it, and once it is freed. */
    pthread_mutex_t executor_lock;
    cellkeep_executor *executor;

    /* Under the lock of `sessions`. Only the session's thread takes calls out of the queue. */
    struct session *next;
    /* Atomic, so that its own thread can read it without the lock. */
    _Atomic enum life life;
    /* Whoever told it to end has yet to say that its name is free. Its thread waits for that. */
    bool is_freeing_name;
    /* What its thread does last, if there is a store. */
    enum last_act {
        LAST_ACT_SAVES,
        /* Likewise, but the stop has cost it its variables. */
        LAST_ACT_AFTER_LOSS,
        /* A save was its last act, or it cannot be saved and has said so. */
        LAST_ACT_SETTLED,
        LAST_ACT_DISCARDS,
    } last_act;
    /* The same for a fork as for its source, whose files it shares. */
    size_t place;
    /* Unless MARK_NONE, it is a fork with a temporary copy of them instead. */
    enum fork_mark mark;
    bool was_resumed, has_ended;
    /* It was opened empty, and its server decides how it begins and when it ends. */
    bool is_servers_own;
    /* What no caller has heard yet; why the latest save failed; the paths of earlier saves. */
    char *store_news, *save_failure;
    json_t *kept_saves;
    struct call *running;
    struct call *waiting;
    /* Oldest first, ended or not; and the calls that look at them. */
    struct background *background;
    struct call *watchers;
    /* A call on files that passes a block in the background. But for `call`, the thread's own. */
    struct {
        struct call *call;
        /* From the call's start until it has stopped, which is after the call's end. */
        cellkeep_executor *executor;
        bool has_begun_call, was_cancelled;
    } beside;
    /* The only caller whose calls may run, or NULL. */
    char *reserved_for;
    size_t blocks, calls_so_far;
    int64_t last_used;
    /* The seconds that it outlasts its last use or renewal, unless that is 0. */
    double lease;
    int64_t renewed_at;
    bool is_held;
    /* What the person has done, of which the agent has yet to hear. */
    struct {
        json_t *list;
        size_t omitted;
    } deeds;

    atomic_bool is_stopped_by_person;
    struct door *_Atomic door;
    _Atomic int64_t looked_at;
    struct scene scene;
};

static inline const struct life_state *life_of(const struct session *session)
{
    return life_state(session->life);
}

/* With the lock held. */
static inline void session_note(struct session *session, enum life_event event)
{
    session->life = life_after(session->life, event);
}

/* ---- session.c ---- */

/* Has one reference, and neither an executor nor a thread. */
struct session *session_new(struct sessions *sessions, const char *owner, const char *name,
                            void *data, cellkeep_error **error);
/* As session_stop, with that last act. Takes the lock. */
void session_end(struct session *session, enum last_act last_act);
/* The second half of a stop, for whoever table_remove told to do it. Takes the lock. */
void session_complete_stop(struct session *session);

/* ---- table.c ---- */

/* With the lock held. If it returns true, the name was still there: call session_complete_stop. */
bool table_remove(struct session *session);
/* Gives back the reference of the session's thread. */
void table_note_thread_end(struct session *session);
/* Likewise for any other thread that sessions_stop waits for. */
void table_let_go(struct session *session);
/* Whether another session that has a name uses the same work directory. */
bool table_shares_place(struct session *session);

/* ---- queue.c: with the lock held ---- */

cellkeep_status queue_add(struct session *session, struct call *call, cellkeep_error **error);
/* The same without a look at what kind of call it is. */
cellkeep_status queue_append(struct session *session, struct call *call, cellkeep_error **error);
void queue_cancel(struct session *session, const char *caller);
bool queue_interrupt(struct session *session);
/* Without those that are cancelled or routine. */
size_t queue_count_waiting(const struct session *session);
/* Whether a call is running that is not routine. */
bool queue_is_busy(const struct session *session);
/* Makes the first call that may run the running one, and returns it; or NULL. */
struct call *queue_take_next(struct session *session);
/* Takes out the waiting calls that are cancelled, and returns them as a list. */
struct call *queue_take_cancelled(struct session *session);

/* ---- hold.c ---- */

/* These two with the lock held. */
bool hold_keeps(const struct session *session, const struct call *call);
struct call *hold_first_kept(const struct session *session);
/* Takes out the calls that give up now, as a list. Returns when to look again. */
int64_t hold_advance(struct session *session, struct call **overdue);
void hold_explain_refusal(cellkeep_error **error);

/* ---- deeds.c: on the session's thread ---- */

void deeds_note_call(struct session *session, const struct call *call,
                     const struct call_outcome *outcome);
/* Takes over a result's JSON, and returns it with the person's deeds in its note. */
char *deeds_add_to_result(struct session *session, char *json);
/* What the agent has yet to hear, for a save; NULL if nothing. The second takes NULL too. */
json_t *deeds_to_json(struct session *session);
void deeds_take_saved(struct session *session, const json_t *saved);
/* With the lock held, on the thread that opens the session. */
void deeds_note_opening(struct session *session);

/* ---- scene.c: on the session's thread ---- */

void scene_init(struct scene *scene);
void scene_free(struct scene *scene);
void scene_begin_block(struct scene *scene);
void scene_see(struct session *session, cellkeep_event *event);
void scene_note_persons_step(struct scene *scene, size_t step);
/* Before and after the record is emptied or replaced. */
void scene_begin_again(struct scene *scene);

/* ---- door.c ---- */

void door_tell_name_freed(struct session *session);
void door_tell_ended(struct session *session);

/* ---- watchers.c ---- */

/* With the lock held. */
cellkeep_status watchers_add(struct session *session, struct call *call, cellkeep_error **error);
/* On the session's thread: finishes those that are due. */
void watchers_advance(struct session *session);

/* ---- files_beside.c: on the session's thread ---- */

/* Call it whenever the session wakes, and watch the descriptor of `beside.executor`. */
void files_beside_advance(struct session *session);

/* ---- saving.c: on the session's thread, but for the first ---- */

/* NULL if there is no store, or no memory. */
struct slot *saving_new_slot(const struct sessions *sessions, const char *owner, const char *name);
/* A CALL_SAVE or a CALL_UPDATE_AUTOSAVE, with the executor's lock held. */
cellkeep_status saving_begin(struct session *session, const struct call *call,
                             cellkeep_error **error);
/* After one: fails, and removes the file, if it has left out a variable. */
cellkeep_status saving_check_whole(const struct call *call, const struct call_outcome *outcome,
                                   cellkeep_error **error);
/* Takes the session's place in the store, and lends the file that a start is to resume, or NULL. */
cellkeep_status saving_choose_file(struct session *session, const char **path,
                                   cellkeep_error **error);
/* These two take that very pointer. */
void saving_end_resume(struct session *session, const char *path, const cellkeep_event *done);
/* After an autosave has failed to resume: keeps it, and lends the file to try instead, or NULL. */
const char *saving_pass_over_autosave(struct session *session, const cellkeep_error *cause);
/* Once the session has started, with or without a file. */
void saving_end_start(struct session *session);
/* If the file is the store's, makes an error that says what becomes of it. */
void saving_explain_refusal(struct session *session, const char *path, const cellkeep_error *cause,
                            cellkeep_error **error);
/* Before and after a save to the store. `news` gathers lines for the session's callers. */
cellkeep_status saving_prepare(struct session *session, struct call *save, struct buffer *news,
                               cellkeep_error **error);
cellkeep_status saving_conclude(struct session *session, const struct call_outcome *outcome,
                                struct buffer *news, cellkeep_error **error);
/* For a save that no caller was waiting for. */
void saving_tell_of_failure(struct session *session, const cellkeep_error *failure, bool lives_on);
/* The first takes the lock. With that, the second removes the newest save, or keeps it under
 * another name if it holds what the live session lacks. */
cellkeep_status saving_prepare_to_forget(struct session *session, cellkeep_error **error);
void saving_forget(struct session *session);
/* On the source's thread. Fails only if another server has a session of the fork's name. */
cellkeep_status saving_claim_for_fork(struct session *fork, cellkeep_error **error);
/* Lets another server have the session. */
void saving_release(struct session *session);

/* ---- autosaving.c: on the session's thread ---- */

/* `blocks` is how many have begun. For a new fork, its source's thread calls this. */
void autosaving_note_change(struct session *session, size_t blocks);
/* Between calls: takes up what session_note_changed_files has said. */
void autosaving_note_files(struct session *session);
/* Before the call begins. */
void autosaving_note_call(struct session *session, const struct call *call);
/* With the lock held: when the next update is to begin. */
int64_t autosaving_due(const struct session *session);
struct call autosaving_prepare_update(struct session *session);
void autosaving_conclude_update(struct session *session, const cellkeep_error *error, int64_t took);
/* Removes the autosave, or makes a kept save of it. */
void autosaving_end(struct session *session, bool is_kept);
bool autosaving_is_newest(const struct slot *slot);
/* Once a session has started after a crash: adds a line on the blocks that it lacks, if any. */
void autosaving_tell_missing(const struct session *session, struct buffer *news);

/* ---- thread.c ---- */

/* The session's thread. Takes over a reference. */
void *session_thread_run(void *data);

/* ---- operations.c: on the session's thread ---- */

cellkeep_status operation_begin(struct session *session, struct call *call, cellkeep_error **error);
/* For a call on files, with an executor other than the session's. */
cellkeep_status operation_begin_beside(struct session *session, cellkeep_executor *executor,
                                       struct call *call, cellkeep_error **error);
/* Notes in the session what an operation has changed. `done` is NULL if it failed. Returns a
 * block's result as JSON, to free; else NULL. */
char *operation_end(struct session *session, struct call *call, cellkeep_event *done);
