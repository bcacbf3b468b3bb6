#include "stream/pump.h"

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

/* A socket that takes no more may still have something to say. */
static void write_some(struct pump_end *to)
{
    struct buffer *unwritten = &to->unwritten;
    if (!unwritten->size)
        return;
    ssize_t sent =
        to->way ? to->way->send(to->way, unwritten->data, unwritten->size)
                : send(to->fd, unwritten->data, unwritten->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
        buffer_drop_front(unwritten, (size_t)sent);
    } else if (!would_block()) {
        to->is_written = true;
        buffer_free(unwritten);
    }
}

static void move(struct pump_end *from, struct pump_end *to)
{
    write_some(to);
    if (to->unwritten.size || to->is_written)
        return;
    char *room = buffer_reserve(&to->unwritten, CHUNK_SIZE);
    ssize_t size = !room       ? 0
                   : from->way ? from->way->receive(from->way, room, CHUNK_SIZE)
                               : recv(from->fd, room, CHUNK_SIZE, MSG_DONTWAIT);
    if (size > 0) {
        buffer_resize(&to->unwritten, (size_t)size);
        write_some(to);
    } else if (size == 0 || !would_block()) {
        to->is_written = true;
        shutdown(to->fd, SHUT_WR);
    }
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

void pump_free(struct pump *pump)
{
    for (size_t i = 0; i < COUNT(pump->ends); i++)
        buffer_free(&pump->ends[i].unwritten);
}
