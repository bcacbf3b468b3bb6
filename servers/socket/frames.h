/* What goes over a session's socket. A frame is a line of JSON with "type" and "size", and then
 * that many bytes.
 *
 * A caller sends one request at a time, with "protocol", and gets any number of "event" frames (or
 * for an export, "block" and "remark" frames) and then "done" or "error". Meanwhile it may send
 * "cancel" and "input", which have no reply. A session may outlast an upgrade, so later versions
 * only add to this, and "status" and "stop" are served whatever the caller's protocol.
 *
 * No file passes over the socket. The body of "put" and "get" is the path in the work directory, a
 * NUL, and the caller's own file as an absolute path, which the server opens. */
#pragma once

#include "servers/outbox.h"

#include <jansson.h>

#define SESSION_PROTOCOL 1

struct socket_frame {
    json_t *header;
    const char *type;
    char *body;
    size_t size;
};

/* One end of a connection, which never blocks. */
struct peer {
    int fd;
    struct buffer in;
    size_t taken;
    struct outbox out;
    /* Nothing more can be read, or sent. */
    bool ended;
    atomic_bool broken;
};

#define AUTO_FRAME CLEANUP(frame_free) struct socket_frame

void frame_free(struct socket_frame *frame);
bool frame_flag(const struct socket_frame *frame, const char *key);
json_int_t frame_integer(const struct socket_frame *frame, const char *key);

/* Takes over `fd`. `bell` is the outbox's. */
void peer_init(struct peer *peer, int fd, int bell);
void peer_close(struct peer *peer);
/* Queues a frame, from any thread. Takes over `header`, which may be NULL. */
void peer_queue(struct peer *peer, const char *type, json_t *header, const char *body, size_t size);
/* Sends some of what is queued. */
void peer_flush(struct peer *peer);
/* Reads some of what has come. */
void peer_fill(struct peer *peer);
/* False until a whole frame has come. */
bool peer_take(struct peer *peer, struct socket_frame *frame);
