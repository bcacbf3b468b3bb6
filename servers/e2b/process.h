/* A command in a sandbox. It has a thread and a shell of its own, and outlives the request that
 * started it. All here is for one who has entered the sandbox, unless it says otherwise. */
#pragma once

#include "servers/e2b/request.h"

struct process {
    atomic_size_t references;
    struct sandbox *sandbox;
    /* As the request had it: "process" and maybe "tag". */
    json_t *order;
    /* Under the sandbox's lock. It is listed once the next two are known, until it ends. */
    struct process *next;
    /* Its own, as the sandbox numbers them, and that of what holds its stdin open, or 0. */
    int pid;
    atomic_int stdin_holder;

    /* Guards the rest. */
    pthread_mutex_t lock;
    struct follower *followers;
    bool has_ended;
};

/* Starts it, with the request as its first follower. A timeout of 0 is none. */
bool process_start(struct request *request, double timeout);
/* Streams the rest of its output, and its end, as the response. */
bool process_follow(struct process *process, struct request *request);
/* By a "pid" or a "tag". A reference, or NULL with a refusal. */
struct process *process_find(struct request *request, const json_t *selector);
/* From any thread. */
void process_unref(struct process *process);
static inline void process_cleanup(struct process **process)
{
    process_unref(*process);
}
