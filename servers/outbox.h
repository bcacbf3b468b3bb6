/* Messages on their way to a client. Any thread may add to it, and one thread sends. Neither ever
 * waits for the client: one that is slow to read must not hold up a block's deadline. */
#pragma once

#include "support/buffer.h"

#include <pthread.h>
#include <stdatomic.h>

struct outbox {
    size_t ceiling;
    /* Rung for the thread that sends, when a message comes into an empty outbox; or -1. */
    int bell;
    /* The bytes not yet sent. */
    atomic_size_t backlog;
    pthread_mutex_t lock;
    struct outbox_message *first, *last;
    /* Of the first message. */
    size_t sent;
};

void outbox_init(struct outbox *outbox, size_t ceiling, int bell);
void outbox_free(struct outbox *outbox);
/* Takes the buffer's content over. False, with nothing added, if the buffer had failed or there is
 * no room. */
bool outbox_add(struct outbox *outbox, struct buffer *message);
/* Sends a bounded amount, as far as `fd` has room. False once the client cannot be written to, and
 * what waited is then dropped. */
bool outbox_send(struct outbox *outbox, int fd);
/* Sends all, unless the client fails or takes nothing for `patience_ms` (negative: no limit). */
bool outbox_send_all(struct outbox *outbox, int fd, int patience_ms);
