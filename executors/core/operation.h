/* An executor does one operation at a time. Each is a file in operations/, which has its public
 * functions, its own state, and one `struct operation_type`. Here is what they have in common. */
#pragma once

#include "executors/core/ladder.h"
#include "executors/core/undo.h"

enum readiness {
    NOT_YET,
    READY,
    FAILED,
};

struct operation_type {
    /* Called in each round until it calls operation_finish. With `now`, it must do that at once. */
    void (*advance)(cellkeep_executor *executor, bool now);
    /* NULL if it never has any. */
    void (*free_state)(void *state);
    bool works_unstarted;
    /* It ends the operation under way, where any other would be refused. */
    bool takes_over;
    /* What changes in the work directory meanwhile is the doing of the user's code. */
    bool runs_block;
    /* It leaves a new session as it is, so that an image can still take its place. */
    bool may_resume;
    /* What it asks of the kernel ends when their stream does, so a cancel interrupts nothing. */
    bool never_interrupts;
};

enum operation_step {
    OPERATION_WAITING,
    OPERATION_RUNNING,
    OPERATION_CLOSING,
    OPERATION_TIDYING,
};

/* How far the place and the kernel have been made ready for it. */
struct preparation {
    int64_t start_deadline, answer_deadline;
    enum {
        COPY_TO_DO,
        COPY_BEGUN,
        COPY_DONE
    } copy_in;
    bool reopened, watches_changes;
};

struct operation {
    /* NULL while there is none. */
    const struct operation_type *type;
    void *state;
    enum operation_step step;
    /* The count of cancels when it began. Any later cancel is meant for it. */
    unsigned cancels;
    /* Made beforehand, so that the operation can always end. */
    cellkeep_event *done;

    struct preparation preparation;
    /* Once it has handed work to one. */
    struct runner *runner;
    struct ladder ladder;
    struct injected_call *injected;
    struct undo undo;
};

/* ---- operation.c ---- */

/* Takes over `state`, whatever happens. Then call operation_launch. */
cellkeep_status operation_open(cellkeep_executor *executor, const struct operation_type *type,
                               void *state, cellkeep_error **error);
cellkeep_status operation_launch(cellkeep_executor *executor);
bool operation_is_cancelled(const cellkeep_executor *executor);
/* Starts the clock of a block or a request, which the caller then gives to `runner`. */
void operation_hand_over(cellkeep_executor *executor, struct runner *runner, double timeout);
/* Holds that runner to its deadline, or with `now` ends its work. True once it is not busy. */
bool operation_await_runner(cellkeep_executor *executor, bool now);
/* Queues the operation's DONE, and frees its state. */
void operation_finish(cellkeep_executor *executor);

/* ---- blocking.c: each takes what a cellkeep_executor_begin_ function has returned ---- */

/* Returns the DONE of an operation that succeeded. Else NULL, and `status` says why. */
cellkeep_event *operation_complete(cellkeep_executor *executor, cellkeep_status *status,
                                   cellkeep_error **error);
cellkeep_status operation_await(cellkeep_executor *executor, cellkeep_status begun,
                                cellkeep_error **error);
/* The DONE's text, to free; NULL on failure. */
char *operation_await_text(cellkeep_executor *executor, cellkeep_status begun,
                           cellkeep_error **error);

/* ---- preparation.c ---- */

/* Brings up whatever is down. A failure goes into the operation's DONE. */
enum readiness preparation_advance(cellkeep_executor *executor);
/* After work that is to take no part of --start-timeout. */
void preparation_restart_clock(cellkeep_executor *executor);
/* Between operations: goes on replacing a kernel that was lost. */
void preparation_advance_idle(cellkeep_executor *executor);

/* ---- request.c: asking the kernel for something other than a block ---- */

struct query;

/* As preparation_advance, but a cancel ends it. */
enum readiness request_prepare(cellkeep_executor *executor, bool now);
/* Takes the request to its answer, which it returns once. Failures go into the DONE. */
enum readiness request_advance(cellkeep_executor *executor, const struct query *query, bool now,
                               char **answer);
/* Fails a request that was stopped, or whose kernel died. */
void request_explain_silence(cellkeep_executor *executor);
/* If the kernel has refused a step that it has just given up, names the nearest. */
void request_explain_refused_step(cellkeep_executor *executor, size_t step);
