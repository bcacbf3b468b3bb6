/* The executor's insides, shared by the files that carry out its operations. */
#pragma once

#include "executors/core/ladder.h"
#include "executors/core/tool_calls.h"
#include "executors/core/undo.h"
#include "executors/runners/kernel/query.h"

#include <stdatomic.h>

enum operation_kind {
    OPERATION_NONE,
    OPERATION_START,
    OPERATION_RESTART,
    OPERATION_STOP,
    OPERATION_BLOCK,
    OPERATION_QUERY,
    OPERATION_FORK,
    OPERATION_FILES,
    OPERATION_VALUE,
    OPERATION_SAVING,
};

enum operation_step {
    OPERATION_WAITING,
    OPERATION_RUNNING,
    OPERATION_CLOSING,
    /* A block's changed files are being listed and copied, or a fork that failed is being stopped.
     */
    OPERATION_TIDYING,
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
    enum {
        COPY_TO_DO,
        COPY_BEGUN,
        COPY_DONE
    } copy_in;
    /* Made beforehand, so that the operation can always end. */
    cellkeep_event *done;

    /* Blocks, queries and forks. */
    struct runner *runner;
    struct ladder ladder;
    cellkeep_block *block;
    struct transcript *transcript;
    bool watches_changes;
    /* For the step that it is in. */
    int64_t deadline;
    int64_t ended_at;
    /* The kernel that ran the block was still there when that ended. */
    bool kernel_outlived_block;
    struct query query;
    cellkeep_executor *fork;
    bool fresh;
    struct file_order order;
    struct undo undo;
    struct unseen_call *unseen;
    struct value_transfer *value;
    /* A save or a resume, which may be the last step of a start. */
    struct saving *saving;
};

struct cellkeep_executor {
    cellkeep_options *options;
    struct loop loop;
    struct events events;
    struct place *place;
    struct runner *runner;
    /* For shell blocks, unless the first runner takes them itself. */
    struct runner *shell;
    struct store store;
    /* A fork that failed, until it has stopped. */
    cellkeep_executor *failed_fork;
    /* NULL until a block has had tools. */
    struct place_listener *tools_listener;
    /* It rises with each change to them. */
    size_t tools_version;
    struct tool_calls tool_calls;
    struct server_tools *server_tools;
    struct undo_news undo_news;
    /* The answer to the latest resume, or NULL. The next block's note repeats it. */
    json_t *resumed;
    bool has_told_of_resume;
    /* In a fork, what it did not get from its source. Else NULL. */
    json_t *not_forked;

    bool started;
    /* A kernel that was lost in a block is replaced without waiting for the next. */
    bool replacing;
    /* The supervisor knows that the processes so far are not the next block's. */
    bool marked;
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
/* With a command executor, files are all that there is to undo. */
bool executor_can_be_atomic(const cellkeep_executor *executor);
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
/* Advances a start, a restart, a stop, or no operation at all. */
void lifecycle_advance(cellkeep_executor *executor);

/* execute.c, query.c, fork.c, files.c and values.c each advance one kind of operation. With `now`,
 * they end it at once. */
void execute_advance(cellkeep_executor *executor, bool now);
void query_advance(cellkeep_executor *executor, bool now);
void fork_advance(cellkeep_executor *executor, bool now);
void files_advance(cellkeep_executor *executor, bool now);
void values_advance(cellkeep_executor *executor, bool now);
void value_transfer_free(struct value_transfer *transfer);
/* As lifecycle_prepare, for a request that a cancel ends. */
enum readiness query_prepare(cellkeep_executor *executor, bool now);
/* Fails a request that was stopped, or whose kernel died. */
void query_explain_silence(cellkeep_executor *executor);
/* Takes a query or a fork's request to its answer, which it returns once. Failures go into DONE. */
enum readiness query_kernel(cellkeep_executor *executor, bool now, char **answer);
/* Goes on stopping a fork that failed. True if none is left. */
bool fork_clear_away(cellkeep_executor *executor);
/* With `fresh`, the fork is for a pool: it has its own folders and random seeds. */
cellkeep_status fork_begin(cellkeep_executor *executor, bool fresh, cellkeep_error **error);

/* tools.c */
/* For an executor that has started: refuses one that cannot have tools. */
cellkeep_status tools_check_runner(const cellkeep_executor *executor, cellkeep_error **error);
/* Before a block. Without tools it does nothing, and nor do the next two. */
cellkeep_status tools_listen(cellkeep_executor *executor, cellkeep_error **error);
/* Just before the kernel gets the block. */
void tools_begin_block(cellkeep_executor *executor);
void tools_advance(cellkeep_executor *executor);

/* saving.c */
void saving_advance(cellkeep_executor *executor, bool now);
/* Call it in each round, once the kernel is up, until it has ended. */
enum readiness saving_resume_at_start(cellkeep_executor *executor);
void saving_tell_of_resume(cellkeep_executor *executor, struct buffer *note);
void saving_free(struct saving *saving);

/* summary.c */
/* The block's result, with a note that says what happened to it and to the state. */
cellkeep_result *summary_make(cellkeep_executor *executor, struct ending *ending);
