#include "servers/socket/frames.h"

#include "support/json.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_HEADER_SIZE (64 * KIB)
#define MAX_QUEUED (SIZE_MAX / 4)
#define READ_SIZE (256 * KIB)

void frame_free(struct frame *frame)
{
    json_decref(frame->header);
    free(frame->body);
    *frame = (struct frame){0};
}

bool frame_write(struct buffer *out, const char *type, json_t *header, const char *body,
                 size_t size)
{
    json_auto_t *fields = header ? header : json_object();
    json_t *own = json_pack("{ss sI}", "type", type, "size", (json_int_t)size);
    return json_object_update_new(fields, own) == 0 && json_write(out, fields, JSON_COMPACT) &&
           buffer_add(out, "\n") && buffer_append(out, body, size);
}

bool frame_flag(const struct frame *frame, const char *key)
{
    return json_is_true(json_object_get(frame->header, key));
}

json_int_t frame_integer(const struct frame *frame, const char *key)
{
    return json_integer_value(json_object_get(frame->header, key));
}

struct peer peer_new(int fd)
{
    return (struct peer){.fd = fd, .in = BUFFER(MAX_QUEUED), .out = BUFFER(MAX_QUEUED)};
}

void peer_close(struct peer *peer)
{
    close_descriptor(&peer->fd);
    buffer_free(&peer->in);
    buffer_free(&peer->out);
}

/* Forgets the `*used` bytes at the front once they are half of all, which keeps the cost linear. */
static void compact(struct buffer *buffer, size_t *used)
{
    if (*used == buffer->size)
        buffer_free(buffer);
    else if (*used > buffer->size / 2)
        buffer_drop_front(buffer, *used);
    else
        return;
    *used = 0;
}

void peer_send(struct peer *peer, const char *type, json_t *header, const char *body, size_t size)
{
    if (!frame_write(&peer->out, type, header, body, size))
        peer->broken = peer->ended = true;
    peer_flush(peer);
}

size_t peer_backlog(const struct peer *peer)
{
    return peer->out.size - peer->sent;
}

void peer_flush(struct peer *peer)
{
    if (peer_backlog(peer) && !peer->broken) {
        ssize_t size =
            send(peer->fd, peer->out.data + peer->sent, peer_backlog(peer), MSG_NOSIGNAL);
        peer->sent += size > 0 ? (size_t)size : 0;
        peer->broken = size < 0 && errno != EAGAIN;
    }
    if (peer->broken)
        peer->sent = peer->out.size;
    compact(&peer->out, &peer->sent);
}

void peer_fill(struct peer *peer)
{
    static char chunk[READ_SIZE];
    compact(&peer->in, &peer->taken);
    ssize_t size = read(peer->fd, chunk, sizeof chunk);
    if (size > 0 ? !buffer_append(&peer->in, chunk, (size_t)size) : !size || errno != EAGAIN)
        peer->ended = true;
}

bool peer_take(struct peer *peer, struct frame *frame)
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
    found = (struct frame){0};
    return true;
}
