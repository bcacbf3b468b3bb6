/* Shared by the kernel runner's two halves: its life, and its requests. */
#pragma once

#include "executors/runners/kernel/exchange.h"
#include "executors/runners/kernel/kernel.h"
#include "executors/runners/kernel/launch.h"
#include "executors/runners/kernel/spec_search.h"

/* The steps of RUNNER_STARTING. */
enum kernel_step {
    STEP_SEARCH,
    STEP_PUT_FILES,
    STEP_CONNECT,
    STEP_SET_UP,
    STEP_PRELOAD,
    /* In the rest, the kernel holds a session. */
    STEP_RECONNECT,
    STEP_CHECK,
};

struct kernel_runner {
    struct runner base;
    bool attached;
    bool forked;
    enum kernel_step step;
    /* What the bundled kernel last said that its worker takes; else 0. */
    json_int_t memory_bytes;
    struct spec_search search;
    struct launch launch;
    /* An attached kernel's. Any other is reached as its place says. */
    struct connection *attachment;
    struct kernel_client *client;
    /* The content of its kernel_info_reply. */
    json_t *info;

    struct exchange exchange;
    json_t *answer;
    bool is_block;
    /* Its reply tells of the state as a block's does, though it may be an unseen one. */
    bool runs_code;
    bool atomic;
    /* The running block's, or NULL. */
    const char *jupyter_id;
    bool wants_interrupt;
    /* SIGKILL is on its way, whatever the kernel may yet say. */
    bool is_doomed;
    /* The bundled kernel has said that it is starting afresh. */
    bool needs_check;
    /* A stock kernel has been taught to look for tools. */
    bool has_tools_hook;
    /* When the connection closed; 0 while it is open. */
    int64_t disconnected_at;
    /* When the kernel said that the request was over; 0 until then. */
    int64_t over_at;
    /* How long the request's deadline has been put off for checkpoints. */
    int64_t excused;
    /* For the step or phase that it is in. */
    int64_t deadline;
    int64_t looked_at;
};

static inline bool kernel_has_ended(const struct kernel_runner *self)
{
    return self->attached ? self->disconnected_at != 0 : self->base.job.phase != JOB_RUNNING;
}

/* life.c */
void kernel_start(struct runner *runner);
void kernel_take_ready(struct kernel_runner *self, const struct message *info);
void kernel_advance_start(struct kernel_runner *self);
void kernel_preload(struct runner *runner);
void kernel_reconnect(struct kernel_runner *self);
/* Waits for a bundled kernel that has lost its state to come back, and preloads it again. */
void kernel_await_fresh(struct kernel_runner *self);
/* The same, if the kernel confirms a loss that no reply has told of yet. */
void kernel_check_fresh(struct kernel_runner *self);
void kernel_stop(struct runner *runner);
/* Kills a kernel of our own, lets go of any other, and is down. */
void kernel_drop(struct kernel_runner *self);
bool kernel_is_ipykernel(const struct kernel_runner *self);
cellkeep_status kernel_expect_fork(struct runner *runner, const struct runner *source,
                                   cellkeep_error **error);

/* kernel.c */
bool kernel_has_checkpoints(const struct runner *runner);
void kernel_execute(struct kernel_runner *self, const char *code, size_t size,
                    struct transcript *transcript);
