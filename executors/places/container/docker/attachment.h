/* A connection of its own, joined to a container's standard streams. */
#pragma once

#include "executors/places/container/docker/engine.h"
#include "executors/places/container/docker/multiplex.h"

struct attachment {
    struct dial *dial;
    /* The dial's socket, to wait on. */
    int fd;
    struct multiplex multiplex;
    /* A wait for it was given up. */
    bool is_silent;
};

/* Begins the connection, so that a handshake by ssh goes on while the container is made. */
cellkeep_status attachment_connect(struct attachment *attachment, struct engine *engine,
                                   cellkeep_error **error);
cellkeep_status attachment_join(struct attachment *attachment, struct engine *engine,
                                const char *container, cellkeep_error **error);
/* Reads up to the first byte of the container's stdout, and keeps its stderr in `complaints`. False
 * if the container ends first. */
bool attachment_await_output(struct attachment *attachment, struct engine *engine,
                             struct buffer *complaints);
void attachment_close(struct attachment *attachment);

/* As for a socket that does not block. After EAGAIN, a send must be repeated with the same bytes at
 * the same address. What is received is still in frames. */
ssize_t attachment_send(struct attachment *attachment, const char *data, size_t size);
ssize_t attachment_receive(struct attachment *attachment, char *data, size_t size);
