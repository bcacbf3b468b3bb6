/* Sessions by owner and name, for any server. A session is an executor, a queue of calls and a
 * record of what it has run.
 *
 * Each session has a thread of its own, which carries out its calls and runs their handlers. Other
 * threads reach its executor only for the functions that say so. So whatever is slow in one
 * session, a handler included, holds up no other. The functions here may be called from any thread,
 * and from handlers, unless they say otherwise.
 *
 * An owner that is written OWNER/CHAT is one of OWNER's chats. It has sessions and names of its
 * own, which count towards OWNER's limits. Both parts must be fit to name a folder. */
#pragma once

#include "sessions/call.h"
#include "sessions/quota.h"
#include "sessions/record.h"
#include "sessions/store.h"

#include <jansson.h>

/* The owner of every session in a server that has only one user. */
#define SOLE_OWNER "local"

struct sessions;
struct session;

struct session_settings {
    /* Copied; NULL for the defaults. */
    const cellkeep_options *options;
    /* For each owner. */
    size_t max_sessions;
    /* May be NULL. Borrowed: a limit that these sessions have in common with others. */
    struct quota *all_sessions;
    /* Running or waiting in one session. */
    size_t max_calls;
    /* How many executors to keep started ahead of need. */
    size_t pool_size;
    /* The seconds after which an unused session stops; 0 is never. */
    double idle_timeout;
    /* The most seconds for a block in the background; 0 is no limit. */
    double background_timeout;
    /* While such a block has not ended, a call that would stand behind it is CELLKEEP_BUSY. One on
     * files is served beside it. */
    bool refuses_behind_background;
    /* The seconds after which a call that `gives_up_when_held` does; 0 is never. */
    double hold_timeout;
    /* One owner may be many people, so no message tells the names of its other sessions. */
    bool hides_names;
    /* Any call starts its session. Without this, calls wait until a CALL_START has succeeded. */
    bool starts_on_demand;
    struct record_settings record;
    /* For a server to tell a model: the tools that code can call. Borrowed, or NULL. */
    const char *code_tools;
    /* Likewise: which work directory the server chose, where the user named none. */
    const char *work_dir_note;
    /* With a store, a session is saved as it expires or stops, and resumed as it starts. */
    struct store_settings store;
    /* One that was saved as it expired keeps its name, and any call starts it again. */
    bool keeps_saved_names;

    /* May be NULL. Comes on the session's thread, before its first call. */
    void (*on_opened)(struct session *session);
    /* May be NULL. Gets the session's data last, when its executor and its calls are gone. */
    void (*on_ended)(void *data);
    /* May be NULL. Gets what session_tell_discarded says, if anything, of a session that stops. */
    void (*on_discard)(const char *name, const char *message);
    /* May be NULL. Changes a copy of the options for a chat's session, which then has no pool. */
    cellkeep_status (*fit_to_chat)(cellkeep_options *options, const char *chat,
                                   cellkeep_error **error);
    /* Gets each event of the tools that the options have, on the session's thread. It may answer
     * from any thread, until the call is dropped. */
    void (*on_tool_event)(void *data, cellkeep_executor *executor, cellkeep_event *event);
    void *tool_data;
};

/* ---- All sessions ---- */

struct sessions *sessions_new(const struct session_settings *settings, cellkeep_error **error);
/* Blocks until every session has stopped. None opens afterwards. Not for handlers. */
void sessions_stop(struct sessions *sessions);
/* Stops them first. Every reference to a session must have been given back. */
void sessions_free(struct sessions *sessions);
DEFINE_CLEANUP(sessions)
const struct session_settings *sessions_settings(const struct sessions *sessions);

/* Opens a session that has not started, and returns a reference to it. */
struct session *sessions_open(struct sessions *sessions, const char *owner, const char *name,
                              void *data, cellkeep_error **error);
/* The same for an executor of the server's own making, which session_fill or a fork then gives it.
 * Calls may be queued meanwhile. It never idles out, and is kept in the store only if `is_saved`.
 */
struct session *sessions_open_empty(struct sessions *sessions, const char *owner, const char *name,
                                    bool is_saved, cellkeep_error **error);
/* Whether a session of that name would resume from the store. */
bool sessions_have_save(const struct sessions *sessions, const char *owner, const char *name);
/* A reference, or NULL. */
struct session *sessions_find(struct sessions *sessions, const char *owner, const char *name);
/* Appends the owner's names, oldest first, as "'a', 'b'". */
void sessions_list(struct sessions *sessions, const char *owner, struct buffer *names);
/* A JSON array of CHAT/NAME for the owner and its chats. CHAT is empty for the owner's own. */
json_t *sessions_names(struct sessions *sessions, const char *owner);
/* How many have a call running or waiting, be it in the background. */
size_t sessions_count_busy(struct sessions *sessions);
/* Whether the call is reason enough to open a session under a new name. */
bool sessions_open_for(const struct sessions *sessions, const struct call *call);
/* As session_submit, by name. A session that is not there is opened if `may_open`, and is else
 * CELLKEEP_NOT_STARTED, unless it is in the store. */
cellkeep_status sessions_submit(struct sessions *sessions, const char *owner, const char *name,
                                bool may_open, struct call *call, cellkeep_error **error);
/* As session_cancel, in whichever of the owner's sessions the caller has calls. */
void sessions_cancel(struct sessions *sessions, const char *owner, const char *caller);
/* Cancels the calls that have this `sender`, whatever their callers. */
void sessions_cancel_sent_by(struct sessions *sessions, const void *sender);

/* ---- One session ---- */

/* For one who has a reference: another. */
struct session *session_ref(struct session *session);
/* Gives a reference back. That does not stop the session. */
void session_unref(struct session *session);
/* Opens the session, with the same owner, that a CALL_FORK in `source` is to fill, and returns a
 * reference. The call's `prepare` must do this. */
struct session *session_open_fork(struct session *source, struct call *call, const char *name,
                                  void *data, cellkeep_error **error);
/* Whether it is a fork with a temporary copy of its source's files. */
bool session_has_copied_files(const struct session *session);
/* Cuts the running call short and drops those that wait. With a store, the session is then saved;
 * it ends even if that fails, which a CALL_STOP does not. Does not block. */
void session_stop(struct session *session);
/* Likewise, with no save. In the default store, its newest save goes too. */
void session_discard(struct session *session);
/* After either: blocks until its executor is gone. Not for handlers. */
void session_await_end(struct session *session);
/* Hands an empty session its executor, started or not. With NULL, the session stops. */
void session_fill(struct session *session, cellkeep_executor *executor);
/* Has a CALL_FORK fill an empty session instead. The call's `prepare` must do this. */
void session_fill_by_fork(struct session *session, struct call *call);

/* Queues the call and takes it over. After a failure it is still the submitter's. */
cellkeep_status session_submit(struct session *session, struct call *call, cellkeep_error **error);
/* Whether a call from `caller` would now have to wait for another. */
bool session_would_wait(struct session *session, const char *caller);
/* Cancels the caller's calls, running or waiting. */
void session_cancel(struct session *session, const char *caller);
/* For a caller that has gone: cancels its calls, and ends its reservation. */
void session_leave(struct session *session, const char *caller);
/* Cancels the running call, whoever made it, and ends any reservation. False if none ran. */
bool session_interrupt(struct session *session);
/* Puts off the idle timeout, for a use that is not a call. */
void session_touch(struct session *session);
/* Has its autosave catch up with files that an executor beside it has changed. */
void session_note_changed_files(struct session *session);
/* For a caller that may vanish. The session also counts as idle once it has been neither used nor
 * renewed for that many seconds; and so do its later forks. */
void session_renew_lease(struct session *session, double seconds);

const char *session_name(const struct session *session);
const struct session_settings *session_settings(const struct session *session);
/* Those of the settings, unless they were fitted to a chat or a call. */
const cellkeep_options *session_options(const struct session *session);
/* As sessions_list for its owner, without this one. */
void session_list_others(struct session *session, struct buffer *names);
/* Appends a clause that names the files which would go if it stopped now, if there are any. Where
 * calls may close the session, this is only for handlers. */
void session_tell_discarded(struct session *session, struct buffer *out);
bool session_is_started(struct session *session);
/* It has given up its name, and takes no more calls. */
bool session_is_ending(struct session *session);
bool session_was_resumed(struct session *session);
/* Once it has ended: fails if it was to be saved and was not. */
cellkeep_status session_check_saved(struct session *session, cellkeep_error **error);
/* Appends, once, the lines on what its latest start or save has found or done in the store. */
void session_tell_of_store(struct session *session, struct buffer *out);
struct record *session_record(struct session *session);

/* These wait for the executor to end a dispatch, so serve no other session from their
 * thread. */

/* "name", "status", "blocks", "waiting", "idle_seconds", "idle_timeout", "temporary_work_dir",
 * "kept_saves", "save_failure", and once started what cellkeep_executor_describe gives. */
json_t *session_status(struct session *session);
bool session_can_run(struct session *session, const char *language);
/* As cellkeep_executor_new_beside. */
cellkeep_executor *session_new_executor_beside(struct session *session, const char *kernel,
                                               cellkeep_error **error);
/* Answers a prompt of the running call, if that is the caller's. NULL is end of file. */
void session_send_input(struct session *session, const char *caller, const char *line);
/* Has `use` do what begins no operation, such as answering a call to a tool. */
typedef cellkeep_status executor_use(cellkeep_executor *executor, void *data,
                                     cellkeep_error **error);
cellkeep_status session_use_executor(struct session *session, executor_use *use, void *data,
                                     cellkeep_error **error);

/* The rest is only for handlers. */

void *session_data(const struct session *session);
void session_set_data(struct session *session, void *data);
/* The work directory, opened at the start so that no link put in its place is followed; or -1. */
int session_work_dir(const struct session *session);
