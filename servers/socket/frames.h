/* What goes over a session's socket. A frame is a line of JSON with "type" and "size", and then
 * that many bytes.
 *
 * A caller sends one request at a time, with "protocol", and gets any number of "event" frames (or
 * for an export, "block" and "remark" frames) and then "done" or "error". Meanwhile it may send
 * "cancel" and "input", which have no reply. A session may outlast an upgrade, so later versions
 * only add to this, and "status" and "stop" are served whatever the caller's protocol. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

#define SESSION_PROTOCOL 1

struct frame {
    json_t *header;
    const char *type;
    char *body;
    size_t size;
};

/* One end of a connection, which never blocks. */
struct peer {
    int fd;
    struct buffer in, out;
    size_t taken, sent;
    /* Nothing more can be read, or sent. */
    bool ended, broken;
};

#define AUTO_FRAME CLEANUP(frame_free) struct frame

void frame_free(struct frame *frame);
/* Takes over `header`, which may be NULL. */
bool frame_write(struct buffer *out, const char *type, json_t *header, const char *body,
                 size_t size);
bool frame_flag(const struct frame *frame, const char *key);
json_int_t frame_integer(const struct frame *frame, const char *key);

struct peer peer_new(int fd);
void peer_close(struct peer *peer);
/* Queues a frame, and sends what the socket takes. */
void peer_send(struct peer *peer, const char *type, json_t *header, const char *body, size_t size);
void peer_flush(struct peer *peer);
size_t peer_backlog(const struct peer *peer);
/* Reads some of what has come. */
void peer_fill(struct peer *peer);
/* False until a whole frame has come. */
bool peer_take(struct peer *peer, struct frame *frame);
