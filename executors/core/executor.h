/* The executor's insides, shared by the files that carry out its operations. */
#pragma once

#include "executors/core/ladder.h"
#include "executors/runners/kernel/query.h"
#include "supervisor/common/changes.h"

enum operation_kind {
    OPERATION_NONE,
    OPERATION_START,
    OPERATION_RESTART,
    OPERATION_STOP,
    OPERATION_BLOCK,
    OPERATION_QUERY,
    OPERATION_FORK,
};

enum operation_step {
    OPERATION_WAITING,
    OPERATION_RUNNING,
    OPERATION_CLOSING,
};

struct operation {
    enum operation_kind kind;
    enum operation_step step;
    /* The count of cancels when it began. Any later cancel is meant for it. */
    unsigned cancels;
    /* For the wait until the executor is ready. */
    int64_t start_deadline;
    int64_t answer_deadline;
    bool reopened;
    /* Made beforehand, so that the operation can always end. */
    cellkeep_event *done;

    /* Blocks, queries and forks. */
    struct runner *runner;
    struct ladder ladder;
    cellkeep_block *block;
    struct transcript *transcript;
    int64_t sweep_deadline;
    struct query query;
    cellkeep_executor *fork;
    bool fresh;
};

struct cellkeep_executor {
    cellkeep_options *options;
    struct loop loop;
    struct events events;
    struct place place;
    struct runner *runner;
    /* For shell blocks beside a kernel; NULL in a command executor. */
    struct runner *shell;
    struct store store;
    struct changes *changes;

    bool started;
    /* A kernel that was lost in a block is replaced without waiting for the next. */
    bool replacing;
    /* The supervisor knows that the processes so far are not the next block's. */
    bool marked;
    /* The latest pid given out before that mark; 0 if unknown. */
    long marked_pid;
    size_t blocks;
    /* The process that made it; a forked copy must not stop what it does not own. */
    int pid;

    atomic_uint cancels;
    struct operation operation;
    cellkeep_event_handler handler;
    void *handler_data;
};

/* executor.c */
/* The caller fills in the operation, and then calls executor_launch. */
cellkeep_status executor_begin(cellkeep_executor *executor, enum operation_kind kind,
                               cellkeep_error **error);
cellkeep_status executor_launch(cellkeep_executor *executor);
/* Starts the clock of a block or a request, which the caller then gives to `runner`. */
void executor_hand_over(cellkeep_executor *executor, struct runner *runner, double timeout);
/* Holds that runner to its deadline, or with `now` ends its work. True once it is not busy. */
bool executor_await_runner(cellkeep_executor *executor, bool now);
/* Queues the operation's DONE. */
void executor_finish(cellkeep_executor *executor);
bool executor_is_cancelled(const cellkeep_executor *executor);
bool executor_has_checkpoints(const cellkeep_executor *executor);
/* Why the next block will have no checkpoint, or NULL. */
const char *executor_unprotected(const cellkeep_executor *executor);

/* lifecycle.c */
enum readiness {
    NOT_YET,
    READY,
    FAILED,
};
/* Brings up whatever is down. A failure goes into the operation's DONE. */
enum readiness lifecycle_prepare(cellkeep_executor *executor);
void lifecycle_mark(cellkeep_executor *executor);
/* The same, but free if no process has begun anywhere since the last mark. */
void lifecycle_renew_mark(cellkeep_executor *executor);
/* Advances a start, a restart, a stop, or no operation at all. */
void lifecycle_advance(cellkeep_executor *executor);

/* execute.c, query.c and fork.c each advance one kind of operation. With `now`, they end it at
 * once. */
void execute_advance(cellkeep_executor *executor, bool now);
void query_advance(cellkeep_executor *executor, bool now);
void fork_advance(cellkeep_executor *executor, bool now);
/* Takes a query or a fork's request to its answer, which it returns once. Failures go into DONE. */
enum readiness query_kernel(cellkeep_executor *executor, bool now, char **answer);
/* With `fresh`, the fork is for a pool: it has its own folders and random seeds. */
cellkeep_status fork_begin(cellkeep_executor *executor, bool fresh, cellkeep_error **error);

/* summary.c */
/* The block's result, with a note that says what happened to it and to the state. */
cellkeep_result *summary_make(cellkeep_executor *executor, struct ending *ending);
