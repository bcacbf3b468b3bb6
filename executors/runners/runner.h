/* What runs a block: a kernel, or one command. The executor calls these and watches the phase. */
#pragma once

#include "executors/model/block.h"
#include "executors/output/transcript.h"
#include "executors/places/place.h"

enum runner_phase {
    RUNNER_DOWN,
    RUNNER_STARTING,
    RUNNER_IDLE,
    RUNNER_BUSY,
    RUNNER_STOPPING,
};

/* How a block ended, as far as the runner can tell. */
struct ending {
    cellkeep_outcome outcome;
    int exit_code;
    int signal;
    cellkeep_state state;
    /* It was over before the interrupt came, in a way that must not be reported as a timeout. */
    bool stands;
    /* It could not be ended. */
    bool still_running;
    /* A sentence on what happened, and a phrase on why the state is as it is. May be empty. */
    char cause[256];
    char reason[256];
    /* It was strictly atomic, and did not run for lack of a checkpoint. */
    bool refused;
    /* Sentences on checkpoints: their part in a kill, and those that are left. May be empty. */
    char advice[4096];
    /* Further fields for the result, or NULL. */
    json_t *fields;
};

/* Why the next block will have no checkpoint, and a sentence on what would help. Empty if it will.
 */
struct checkpoint_gap {
    char cause[256];
    char remedy[128];
    /* Whether the latest note on it said that there was a gap. */
    bool was_told;
};

struct runner;

/* What only a runner that keeps variables can do. */
struct state_ops {
    bool (*has_checkpoints)(const struct runner *runner);
    bool (*can_have_tools)(const struct runner *runner);
    /* Sets "kernelspec" and "language_info". */
    void (*describe)(const struct runner *runner, json_t *description);
    /* NULL is end of file. False if no block is waiting for input. */
    bool (*send_input)(struct runner *runner, const char *line);
    /* Like running a block, for another shell request. It takes over `content`. */
    void (*request)(struct runner *runner, const char *type, json_t *content);
    /* The reply's content, lent, once the runner is no longer busy; NULL if none came. */
    json_t *(*answer)(const struct runner *runner);
    /* From RUNNER_IDLE: runs the preload code, as a last step of its start. */
    void (*preload)(struct runner *runner);
    /* From RUNNER_IDLE, which it stays: a block that ran elsewhere has left the step in `leaves`.
     */
    void (*leave_step)(struct runner *runner);
    /* Lets a kernel go on that `awaits_files`. */
    void (*files_are_back)(struct runner *runner);
    /* Readies a runner that is down to take up a fork of `source` at its next start. The fork must
     * serve the place's kernel file. */
    cellkeep_status (*expect_fork)(struct runner *runner, const struct runner *source,
                                   cellkeep_error **error);
};

struct runner_ops {
    /* The value of the option "executor". */
    const char *name;
    /* NULL for one that keeps nothing from block to block. */
    const struct state_ops *state;

    /* Selects the Python that a start would try first, for what runs in the place before it. */
    void (*foresee_python)(struct runner *runner);
    /* From RUNNER_DOWN, with the place open. A failure leaves it down, with `error`. */
    void (*start)(struct runner *runner);
    void (*advance)(struct runner *runner);
    bool (*accepts)(const struct runner *runner, const char *language);
    /* From RUNNER_IDLE. When it is no longer busy, `ending` is set and the transcript let go. */
    void (*run)(struct runner *runner, const cellkeep_block *block, struct transcript *transcript);
    void (*interrupt)(struct runner *runner);
    void (*kill)(struct runner *runner);
    /* Ends whatever is going on, without waiting, and is then down. */
    void (*abandon)(struct runner *runner);
    /* Lets an idle runner tidy up; advance until it is down. */
    void (*stop)(struct runner *runner);
    void (*free)(struct runner *runner);
};

/* What an executor lends to its runners. */
struct runner_context {
    struct place *place;
    struct loop *loop;
    struct events *events;
    const cellkeep_options *options;
};

struct runner {
    const struct runner_ops *ops;
    struct place *place;
    struct loop *loop;
    struct events *events;
    const cellkeep_options *options;

    enum runner_phase phase;
    cellkeep_error *error;
    char language[LANGUAGE_SIZE];

    /* For a block's request: the "socket" and the "version" of the caller's tools; or NULL. */
    json_t *tools;
    /* For a block's or a rollback's: the "step" to keep, and the "budget" for all; or NULL. */
    json_t *leaves;
    /* An array of the steps that the kernel holds, or NULL. */
    json_t *held_steps;

    /* A start leaves the preload code out, since an image that has run it is expected. */
    bool defers_preload;
    struct job job;
    /* As int32_t, the processes besides the job that are the kernel's own. */
    struct buffer pids;
    /* The end of what the job printed while it started. */
    struct buffer log;

    int64_t began_at;
    /* Time that goes in checkpoints is not the block's: this much came before its code began, and
     * more may be passing until `excused_until`. */
    int64_t waited;
    int64_t excused_until;
    /* In going back to a checkpoint, it waits for the work directory to be put back too. */
    bool awaits_files;
    struct checkpoint_gap gap;
    struct ending ending;
    /* What became of the state between blocks, until the next result tells; no cause if nothing. */
    struct ending before;
    /* Likewise, what was printed and shown then. */
    struct earlier_output earlier;
};

void runner_init(struct runner *runner, const struct runner_ops *ops,
                 struct runner_context context);
void runner_free(struct runner *runner);
/* Acts on the processes of the latest block. */
void runner_signal(struct runner *runner, enum stop_action action);
/* The state of a block that leaves the variables alone. */
cellkeep_state runner_untouched_state(const struct runner *runner);

void ending_clear(struct ending *ending);
void ending_set_field(struct ending *ending, const char *name, json_t *value);
/* Takes what is fit to show from an array that a kernel sent. */
void ending_set_not_restored(struct ending *ending, const json_t *phrases);
/* Sets the outcome `died` for a process, named by `subject`, that ended so. */
void ending_set_death(struct ending *ending, const char *subject, int signal, int code);
/* The same for the runner's job, which is no longer running. */
void ending_set_job_death(struct ending *ending, const char *subject, const struct runner *runner);
