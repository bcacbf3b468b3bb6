/* The latest connections that were refused, until each executor has told its model. Any thread may
 * use it. */
#pragma once

#include "executors/gateway/target.h"
#include "support/buffer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct refusal {
    struct target target;
    /* Where an allowed name led; with no host if it is the target that is not allowed. */
    struct target address;
    /* Set by refusals_add. */
    int64_t time;
};

struct refusals {
    pthread_mutex_t lock;
    /* Of all so far. */
    atomic_size_t count;
    struct refusal latest[64];
};

void refusals_add(struct refusals *refusals, const struct refusal *refusal);
/* Adds a sentence, after a space, for each of the first few past `*told` that are no older than
 * `since`. */
void refusals_tell(struct refusals *refusals, size_t *told, int64_t since, struct buffer *note);
/* One sentence, with no full stop. */
void refusal_describe(const struct refusal *refusal, struct buffer *text);
