/* The executor's insides, shared by the files that carry out its operations. */
#pragma once

#include "executors/core/file_history.h"
#include "executors/core/operation.h"
#include "executors/core/steps.h"
#include "executors/tools/tool_calls.h"

#include <stdatomic.h>

struct cellkeep_executor {
    cellkeep_options *options;
    struct loop loop;
    struct events events;
    struct place *place;
    /* Two of the place's parts. */
    struct workspace *workspace;
    struct limits *limits;
    struct runner *runner;
    /* For shell blocks, unless the first runner takes them itself. */
    struct runner *shell;
    struct output_dir output_dir;
    /* A fork that failed, until it has stopped. */
    cellkeep_executor *failed_fork;
    /* The pool that it was taken from, which counts it until it stops; or NULL. */
    cellkeep_pool *pool;
    /* NULL until a block has had tools. */
    struct place_listener *tools_listener;
    /* It rises with each change to them. */
    size_t tools_version;
    struct tool_calls tool_calls;
    struct server_tools *server_tools;
    struct undo_news undo_news;
    struct file_history file_history;
    struct steps steps;
    /* The answer to the latest resume, or NULL. The next block's note repeats it. */
    json_t *resumed;
    bool has_told_of_resume;
    /* The session has something that a resume must add to, and not replace. */
    bool has_been_used;
    /* An earlier save has all that it then had, whether or not that can be pickled. */
    bool has_been_in_image;
    /* What it resumes is a pool's template, of which it is to be a fresh copy. */
    bool is_warm_start;
    /* Its files are another executor's, whose saves have them. */
    bool is_beside;
    /* NULL until it has updated one. */
    struct autosave *autosave;
    bool autosave_has_all_files;
    /* In a fork, what it did not get from its source. Else NULL. */
    json_t *not_forked;
    /* For the image that it starts from, if that is a fork's; or NULL. */
    json_t *seed;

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
bool executor_has_checkpoints(const cellkeep_executor *executor);
/* Runs the preload code that was put off for an image, or does without it. */
void executor_settle_preload(cellkeep_executor *executor, bool runs_it);
/* With a command executor, files are all that there is to undo. */
bool executor_can_be_atomic(const cellkeep_executor *executor);
/* Why the next block will have no checkpoint, or NULL. */
const char *executor_unprotected(const cellkeep_executor *executor);

/* pool.c. Gives up its seat in the pool that it came from, if it has one. */
void pool_leave(cellkeep_executor *executor);

/* tools.c */
/* For an executor that has started: refuses one that cannot have tools. */
cellkeep_status tools_check_runner(const cellkeep_executor *executor, cellkeep_error **error);
/* Before a block. Without tools it does nothing, and nor do the next two. */
cellkeep_status tools_listen(cellkeep_executor *executor, cellkeep_error **error);
/* Just before the kernel gets the block. */
void tools_begin_block(cellkeep_executor *executor);
void tools_advance(cellkeep_executor *executor);
