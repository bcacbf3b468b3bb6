#include "servers/mcp/outbox.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>

void outbox_add(struct outbox *outbox, json_t *message)
{
    size_t start = outbox->text.size;
    if (!json_write(&outbox->text, message, JSON_COMPACT) || !buffer_add(&outbox->text, "\n"))
        buffer_resize(&outbox->text, start);
    json_decref(message);
}

size_t outbox_waiting(const struct outbox *outbox)
{
    return outbox->text.size - outbox->sent;
}

/* O_NONBLOCK would also change the descriptor for whoever shares it, such as a shell. One that
 * polls as writable takes PIPE_BUF bytes without it. */
bool outbox_flush(struct outbox *outbox, int fd, int patience_ms)
{
    struct pollfd room = {.fd = fd, .events = POLLOUT};
    for (size_t left; (left = outbox_waiting(outbox)) && poll(&room, 1, patience_ms) > 0;) {
        ssize_t size =
            write(fd, outbox->text.data + outbox->sent, left < PIPE_BUF ? left : PIPE_BUF);
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return false;
        outbox->sent += size > 0 ? (size_t)size : 0;
    }
    if (!outbox_waiting(outbox)) {
        outbox_free(outbox);
    } else if (outbox->sent > outbox_waiting(outbox)) {
        buffer_drop_front(&outbox->text, outbox->sent);
        outbox->sent = 0;
    }
    return true;
}

void outbox_free(struct outbox *outbox)
{
    buffer_free(&outbox->text);
    outbox->sent = 0;
}
