/* One ZeroMQ socket to a kernel, watched by a loop. Nothing here blocks. */
#pragma once

#include "kernel_client/connection.h"
#include "kernel_client/wire.h"
#include "support/loop.h"

#include <zmq.h>

struct channel {
    void *socket;
    struct loop *loop;
    /* An O_PATH descriptor of the ipc socket, through which it is reached. */
    int pin;
    /* ZMQ_FD, and ZMQ_EVENTS, which holds until that is ready or the socket is used. */
    int fd;
    int events;
    bool used;
};

/* A message as it came in. The frames point into the parts. */
struct delivery {
    zmq_msg_t parts[FRAME_COUNT];
    struct frame frames[FRAME_COUNT];
    int count;
};

/* Succeeds and leaves the channel closed while an ipc socket does not exist yet. */
cellkeep_status channel_open(struct channel *channel, void *context, struct loop *loop,
                             const struct connection *connection, enum channel_kind kind,
                             const char *identity, cellkeep_error **error);
void channel_close(struct channel *channel);
/* Not for IOPub, which cannot tell. */
bool channel_is_connected(struct channel *channel);
bool channel_send(struct channel *channel, const struct frame *frames, size_t count);
/* False when nothing waits. Fewer than FRAME_COUNT frames mean that it was no Jupyter message. */
bool channel_receive(struct channel *channel, struct delivery *delivery);
void delivery_clear(struct delivery *delivery);
