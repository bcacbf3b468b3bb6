/* Work that blocks, done on a thread so that a loop's rounds go on. */
#pragma once

#include "support/loop.h"

#include <pthread.h>
#include <stdatomic.h>

struct task {
    void (*work)(void *data);
    void *data;
    struct loop *loop;
    pthread_t thread;
    bool is_running;
    atomic_bool has_returned;
};

/* The loop gets a round at its end. Where no thread can be had, the work is done at once. */
void task_start(struct task *task, struct loop *loop, void (*work)(void *data), void *data);
/* For work that needs the rounds to go on. False, with errno, where no thread can be had. */
bool task_try_start(struct task *task, struct loop *loop, void (*work)(void *data), void *data);
/* True too for one that never started. The task must stay where it is until then. */
bool task_has_ended(struct task *task);
