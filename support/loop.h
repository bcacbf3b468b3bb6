/* One descriptor that is readable whenever its owner has something to do.
 *
 * There are no callbacks. In each round the owner advances all its state machines, and each of
 * them says when it next needs a round. */
#pragma once

#include "support/clock.h"
#include "support/error.h"

#define LOOP_MAX_READY 16

struct loop {
    int fd;
    int timer;
    int bell;
    int64_t wake_at;
    int64_t armed_at;
    /* The descriptors that were ready when the round began. */
    int ready[LOOP_MAX_READY];
    int ready_count;
};

#define LOOP_CLOSED                                                                                \
    ((struct loop){.fd = -1, .timer = -1, .bell = -1, .wake_at = NEVER, .armed_at = NEVER})

cellkeep_status loop_open(struct loop *loop, cellkeep_error **error);
void loop_close(struct loop *loop);
/* Sets the epoll events wanted from `fd`. Zero forgets it, which must come before closing it. */
bool loop_watch(struct loop *loop, int fd, uint32_t events);
/* Asks for a round. Safe from any thread and in a signal handler. */
void loop_ring(struct loop *loop);

void loop_begin_round(struct loop *loop);
/* True once in a round for a descriptor that was ready when it began. */
bool loop_take_ready(struct loop *loop, int fd);
/* Whether `when` has come. If not, there will be a round then. */
bool loop_due(struct loop *loop, int64_t when);
/* Call in each round. True once `fd` is readable or `when` has come, and it is then not watched. */
bool loop_await(struct loop *loop, int fd, int64_t when);
/* Asks for another round at once. */
void loop_again(struct loop *loop);
bool loop_wants_again(const struct loop *loop);
void loop_end_round(struct loop *loop);
