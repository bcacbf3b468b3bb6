#include "servers/socket/frames.h"

#include "cellkeep.h"
#include "support/json.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#define MAX_HEADER_SIZE (8 * CELLKEEP_MAX_COMMENT_SIZE)
#define MAX_QUEUED (SIZE_MAX / 4)
#define READ_SIZE (64 * KIB)

void frame_free(struct socket_frame *frame)
{
    json_decref(frame->header);
    free(frame->body);
    *frame = (struct socket_frame){0};
}

static bool frame_write(struct buffer *out, const char *type, json_t *header, const char *body,
                        size_t size)
{
    json_auto_t *fields = header ? header : json_object();
    json_t *own = json_pack("{ss sI}", "type", type, "size", (json_int_t)size);
    return json_object_update_new(fields, own) == 0 && json_write(out, fields, JSON_COMPACT) &&
           buffer_add(out, "\n") && buffer_append(out, body, size);
}

bool frame_flag(const struct socket_frame *frame, const char *key)
{
    return json_is_true(json_object_get(frame->header, key));
}

json_int_t frame_integer(const struct socket_frame *frame, const char *key)
{
    return json_integer_value(json_object_get(frame->header, key));
}

void peer_init(struct peer *peer, int fd, int bell)
{
    *peer = (struct peer){.fd = fd, .in = BUFFER(MAX_QUEUED)};
    outbox_init(&peer->out, MAX_QUEUED, bell);
}

void peer_close(struct peer *peer)
{
    close_descriptor(&peer->fd);
    buffer_free(&peer->in);
    outbox_free(&peer->out);
}

void peer_queue(struct peer *peer, const char *type, json_t *header, const char *body, size_t size)
{
    AUTO_BUFFER frame = BUFFER(MAX_QUEUED);
    if (!frame_write(&frame, type, header, body, size) || !outbox_add(&peer->out, &frame))
        peer->broken = true;
}

void peer_flush(struct peer *peer)
{
    if (!outbox_send(&peer->out, peer->fd))
        peer->broken = true;
}

/* Forgets the bytes that were taken once they are half of all, which keeps the cost linear. */
static void compact(struct peer *peer)
{
    if (peer->taken == peer->in.size)
        buffer_free(&peer->in);
    else if (peer->taken > peer->in.size / 2)
        buffer_drop_front(&peer->in, peer->taken);
    else
        return;
    peer->taken = 0;
}

void peer_fill(struct peer *peer)
{
    char chunk[READ_SIZE];
    compact(peer);
    ssize_t size = read(peer->fd, chunk, sizeof chunk);
    if (size > 0 ? !buffer_append(&peer->in, chunk, (size_t)size) : !size || errno != EAGAIN)
        peer->ended = true;
}

bool peer_take(struct peer *peer, struct socket_frame *frame)
{
    const char *start = buffer_text(&peer->in) + peer->taken;
    size_t available = peer->in.size - peer->taken;
    const char *end =
        memchr(start, '\n', available < MAX_HEADER_SIZE ? available : MAX_HEADER_SIZE);
    if (!end) {
        peer->ended |= available >= MAX_HEADER_SIZE;
        return false;
    }
    size_t line = (size_t)(end - start) + 1;
    AUTO_FRAME found = {json_read(start, line, NULL)};
    found.type = json_text_or(found.header, "type", NULL);
    found.size = (size_t)frame_integer(&found, "size");
    if (found.type && found.size <= MAX_QUEUED && found.size > available - line)
        return false;
    if (!found.type || found.size > MAX_QUEUED || !(found.body = malloc(found.size + 1))) {
        peer->ended = true;
        return false;
    }
    *(char *)mempcpy(found.body, start + line, found.size) = '\0';
    peer->taken += line + found.size;
    *frame = found;
    found = (struct socket_frame){0};
    return true;
}
