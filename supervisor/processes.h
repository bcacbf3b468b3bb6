/* The processes below the supervisor, and which of them a block started. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A point in the order in which processes begin. Start times come in ticks of 10 ms; within one
 * tick the pids decide. */
struct mark {
    long long tick;
    pid_t last_pid;
};

/* The processes that run blocks, as opposed to those that blocks start. */
struct runner_processes {
    pid_t root;
    /* Members of the root's group from before this point belong too: it may be a wrapper. */
    struct mark settled;
    /* Further pids, as a packet has them. */
    const char *others;
    size_t other_count;
};

struct mark mark_now(void);
/* The later of `mark` and the tick before `milliseconds` ago. */
struct mark mark_within(struct mark mark, int milliseconds);

/* No signal goes to this one child, which ends by itself when the supervisor has. */
void processes_spare(pid_t pid);
void processes_interrupt(const struct runner_processes *runner, struct mark since);
void processes_kill_runner(const struct runner_processes *runner);
/* These two return when the processes are gone, or after a short time. */
void processes_sweep(const struct runner_processes *runner, struct mark since);
void processes_kill_all(bool spare_forks);
