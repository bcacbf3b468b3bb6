/* One thing that a caller wants of a session, and how the server hears what comes of it. */
#pragma once

#include "support/cleanup.h"
#include "support/error.h"

#include <stdatomic.h>
#include <stdint.h>

struct call;
struct session;

enum call_operation {
    /* With a `local_path`, a session that has no save of its own resumes that, within `max_size`.
     */
    CALL_START,
    CALL_EXECUTE,
    CALL_QUERY,
    CALL_RESTART,
    CALL_FORK,
    CALL_SEED,
    CALL_PUT_FILE,
    CALL_GET_FILE,
    CALL_LIST_FILES,
    CALL_SET_VALUE,
    CALL_GET_VALUE,
    /* To and from `local_path`. Only the session itself makes the second. */
    CALL_SAVE,
    /* The session's own. */
    CALL_UPDATE_AUTOSAVE,
    CALL_RESUME,
    /* Fills the call's `notebook`, and writes it to `local_path` unless that is NULL. */
    CALL_EXPORT,
    /* Stops the executor in the queue's order. With `starts_on_demand`, the calls behind it get a
     * fresh session of the same name. */
    CALL_CLOSE,
    /* Cancels the running call, goes before those that wait, and ends the session once it is saved
     * in the store. If it cannot be saved, the call fails and the session lives on. */
    CALL_STOP,
    /* Needs no work of the executor: `finish` does it all, in the queue's order. */
    CALL_HANDLER_ONLY,

    /* These three are served beside the queue, and have only `tick` and `finish` called. */

    /* Queues its block to run on by itself, and ends with the handle once the session is up. */
    CALL_BACKGROUND,
    /* Ends with that block's result; or, when its time is up first, with "handle", "status"
     * ("waiting" or "running"), "duration_ms" and the "output" since the last look. */
    CALL_WAIT,
    /* Cancels that block, and ends with its result. */
    CALL_INTERRUPT,
};

#define HANDLE_SIZE 10

/* A call's dealings with a background block. */
struct watch {
    /* Which block. Empty means the oldest whose end nobody has heard, or for an interrupt the
     * oldest that has not ended; else the latest. The session fills it in. A CALL_BACKGROUND may
     * name a block that has to end well for its own to run. */
    char handle[HANDLE_SIZE];
    /* For a wait, how long; negative is no limit. For a CALL_BACKGROUND, the block's timeout; 0 is
     * the longest allowed. */
    double seconds;
    /* For a CALL_BACKGROUND: an error in the block counts as ending well. */
    bool may_fail;

    /* Set by the session: the block has ended; and there are others whose end nobody has heard. */
    bool has_ended, has_more;
    int64_t deadline;
};

struct query_arguments {
    cellkeep_query kind;
    const char *text;
    size_t cursor;
};

struct value_arguments {
    /* The name or the expression. */
    const char *text;
    const char *data;
    size_t size;
    double timeout;
};

/* For calls on files; and without `path`, for a save or a resume. */
struct file_arguments {
    const char *path, *local_path;
    bool with_work_dir, is_portable;
    size_t max_size;
    /* For an export. The second implies the first. */
    bool is_clean, verifies;
};

struct call_outcome {
    enum {
        /* It was begun, or the session failed to start for it. */
        CALL_SERVED,
        /* It was cancelled while it waited. */
        CALL_WITHDRAWN,
        /* The session stopped while it waited. */
        CALL_DROPPED,
    } end;
    /* The session was stopped under it. */
    bool cut_short;
    const cellkeep_error *error;
    /* JSON: a block's result, or the answer to a query, a fork or a call on files. Or the value
     * that was got. Else empty. */
    const char *json;
    size_t size;
};

/* But for the last, they run on the session's thread. All but `finish` may be NULL. */
struct call_handlers {
    /* Just before the call begins. A failure is its outcome. */
    cellkeep_status (*prepare)(struct call *call, struct session *session, cellkeep_error **error);
    /* Each event but DONE, with those of a start that the call is first to wait for. */
    void (*see)(struct call *call, cellkeep_event *event);
    /* Whenever the session wakes while the call waits or runs. Returns when it must next. */
    int64_t (*tick)(struct call *call);
    /* After the operation, unless the call was cancelled or cut short. If it returns true, having
     * changed `operation`, the call begins again, and no other comes between. */
    bool (*goes_on)(struct call *call, const struct call_outcome *outcome);
    /* Exactly once for a submitted call, which is then freed. */
    void (*finish)(struct call *call, struct session *session, const struct call_outcome *outcome);
    /* For a call that opens its session, on the submitter's thread and under a lock: changes a
     * copy of the options. That session, and its forks, then have those, and none from the pool. */
    cellkeep_status (*fit)(const struct call *call, cellkeep_options *options,
                           cellkeep_error **error);
};

struct call {
    const struct call_handlers *handlers;
    enum call_operation operation;
    /* The name under which it can be cancelled. */
    char *caller;
    /* May be NULL. What sent it, where callers' names can be the same. */
    const void *sender;
    void *data;

    /* For CALL_EXECUTE; the call's own. */
    cellkeep_block *block;
    /* For CALL_EXPORT; the call's own. */
    cellkeep_notebook *notebook;
    /* For CALL_FORK: the session that session_open_fork made for it. */
    struct session *fork;
    /* The call's own; NULL for the defaults. */
    cellkeep_fork_options *fork_options;
    /* As those say. */
    bool isolates_fork, seeds_fork;
    /* For such a fork, and for CALL_SEED. */
    size_t seed;
    /* As the library takes them. Texts are borrowed until `finish`. */
    union {
        struct query_arguments query;
        struct value_arguments value;
        struct file_arguments file;
        struct watch watch;
    };

    /* Once it begins, only this caller's calls run, until the caller leaves. */
    bool reserves;
    /* Without this, a prompt meets end of file. */
    bool answers_input;
    /* Once it has begun, a cancel does not stop it. */
    bool runs_to_end;
    /* Nor does the end of the session. */
    bool outlasts_stop;
    /* For a CALL_SAVE or a CALL_STOP: a save that leaves out a variable is a failure. */
    bool saves_all;
    /* It is from a person who has stepped into the session, and not from its agent. */
    bool is_persons;
    /* It fails once the person has held it for `hold_timeout`. */
    bool gives_up_when_held;
    /* It comes from a timer, and is no use of the session: it neither wakes it, nor keeps it from
     * going idle or from being saved. */
    bool is_routine;

    /* Set by the session. The first is for a caller who no longer wants an answer. */
    atomic_bool cancelled, is_interrupted;
    size_t number;
    int64_t held_until;
    bool is_let_go, is_in_background;
    struct call *next;
};

/* NULL when out of memory. */
struct call *call_new(const struct call_handlers *handlers, enum call_operation operation,
                      const char *caller, void *data);
void call_free(struct call *call);
DEFINE_CLEANUP(call)
/* Refuses what cannot be a handle. */
cellkeep_status call_set_handle(struct call *call, const char *handle, cellkeep_error **error);

static inline bool call_uses_executor(const struct call *call)
{
    return call->operation == CALL_EXPORT ? call->file.is_clean || call->file.verifies
                                          : call->operation != CALL_HANDLER_ONLY;
}

static inline bool call_is_agents_block(const struct call *call)
{
    return call->operation == CALL_EXECUTE && !call->is_persons;
}

static inline bool call_is_beside_queue(const struct call *call)
{
    return call->operation == CALL_BACKGROUND || call->operation == CALL_WAIT ||
           call->operation == CALL_INTERRUPT;
}

static inline bool call_is_on_files(const struct call *call)
{
    return call->operation == CALL_PUT_FILE || call->operation == CALL_GET_FILE ||
           call->operation == CALL_LIST_FILES;
}
