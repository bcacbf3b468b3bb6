/* All of a kernel's channels on one Unix socket, as the bundled kernel serves them to a fork's
 * executor. It takes one descriptor and no thread at either end. Nothing here blocks.
 *
 * A message is a byte for its channel, the sizes of its frames as big-endian 32-bit numbers, and
 * the frames. front/direct_sockets.py has the other end. */
#pragma once

#include "kernel_client/connection.h"
#include "kernel_client/wire.h"
#include "support/loop.h"

struct direct {
    struct loop *loop;
    /* -1 while it is not connected. */
    int fd;
    struct buffer incoming, outgoing;
    /* The bytes at the start of each that are done with. */
    size_t taken, sent;
};

struct direct direct_new(struct loop *loop);
/* Succeeds and leaves it closed while nothing listens there yet. */
cellkeep_status direct_open(struct direct *direct, const struct connection *connection,
                            cellkeep_error **error);
void direct_close(struct direct *direct);
bool direct_send(struct direct *direct, enum channel_kind kind,
                 const struct frame frames[FRAME_COUNT]);
/* Returns the message's channel, or -1 when none waits. The frames last until the next call. It
 * closes at the kernel's end, and at a message that is too large. */
int direct_receive(struct direct *direct, struct frame frames[FRAME_COUNT]);
