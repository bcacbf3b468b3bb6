/* One ZeroMQ context, and so one pair of threads, for all the clients that are alive. */
#pragma once

struct context {
    void *zmq;
    unsigned users;
    /* A forked child has none of the threads, and makes its own context. */
    int pid;
};

/* NULL, with errno, on failure. */
struct context *context_acquire(void);
void context_release(struct context *context);
