/* Messages on their way to the client. Writing never blocks: a client that is slow to read must
 * not hold up a block's deadline. */
#pragma once

#include "support/json.h"

struct outbox {
    struct buffer text;
    size_t sent;
};

#define OUTBOX ((struct outbox){.text = BUFFER(2 * GIB)})

/* Takes the message over. */
void outbox_add(struct outbox *outbox, json_t *message);
size_t outbox_waiting(const struct outbox *outbox);
/* Writes while `fd` makes room within `patience_ms`. False once the client cannot be written to. */
bool outbox_flush(struct outbox *outbox, int fd, int patience_ms);
void outbox_free(struct outbox *outbox);
