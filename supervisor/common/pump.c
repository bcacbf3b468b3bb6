#include "supervisor/common/pump.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

struct pump pump_new(int first, int second)
{
    return (struct pump){{{first, BUFFER(CHUNK_SIZE)}, {second, BUFFER(CHUNK_SIZE)}}};
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/* Returns how much is dealt with. A socket that takes no more may still have something to say. */
static size_t write_some(struct pump_end *to, const char *data, size_t size)
{
    ssize_t sent = send(to->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0 || would_block())
        return sent > 0 ? (size_t)sent : 0;
    to->is_written = true;
    return size;
}

static void move(struct pump_end *from, struct pump_end *to)
{
    struct buffer *unwritten = &to->unwritten;
    if (unwritten->size)
        buffer_drop_front(unwritten, write_some(to, unwritten->data, unwritten->size));
    if (unwritten->size || to->is_written)
        return;
    char chunk[CHUNK_SIZE];
    ssize_t size = recv(from->fd, chunk, sizeof chunk, MSG_DONTWAIT);
    if (size > 0) {
        size_t used = write_some(to, chunk, (size_t)size);
        if (used == (size_t)size || buffer_append(unwritten, chunk + used, (size_t)size - used))
            return;
    } else if (size < 0 && would_block()) {
        return;
    }
    to->is_written = true;
    shutdown(to->fd, SHUT_WR);
}

bool pump_advance(struct pump *pump)
{
    move(&pump->ends[0], &pump->ends[1]);
    move(&pump->ends[1], &pump->ends[0]);
    return !pump->ends[0].is_written || !pump->ends[1].is_written;
}

uint32_t pump_events(const struct pump *pump, int end)
{
    const struct pump_end *own = &pump->ends[end], *other = &pump->ends[!end];
    bool reads = !other->is_written && !other->unwritten.size;
    return (reads ? EPOLLIN : 0) | (own->unwritten.size ? EPOLLOUT : 0);
}

void pump_close(struct pump *pump)
{
    for (size_t i = 0; i < COUNT(pump->ends); i++) {
        close_descriptor(&pump->ends[i].fd);
        buffer_free(&pump->ends[i].unwritten);
    }
}
