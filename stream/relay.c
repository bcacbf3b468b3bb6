#include "stream/relay.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

struct relay relay_new(uint32_t channel, int fd)
{
    return (struct relay){
        .channel = channel, .fd = fd, .credit = WINDOW, .unwritten = BUFFER(WINDOW)};
}

void credit_return(size_t *consumed, size_t size, uint32_t channel, struct buffer *outgoing)
{
    *consumed += size;
    if (*consumed < WINDOW / 2)
        return;
    packet_write(outgoing, (struct packet){PACKET_CREDIT, channel, (int32_t)*consumed});
    *consumed = 0;
}

bool relay_take(struct relay *relay, const struct packet *packet)
{
    if (packet->type == PACKET_DATA)
        return buffer_append(&relay->unwritten, packet->payload, packet->size);
    if (packet->type == PACKET_END) {
        relay->has_received_all = true;
        relay->other_end_closed |= !relay->can_half_close || !packet->value;
        return true;
    }
    if (packet->value < 0 || (size_t)packet->value > WINDOW - relay->credit)
        return false;
    relay->credit += (size_t)packet->value;
    return true;
}

/* If the socket takes no more, what it sent before it closed is still to be read. */
static void write_some(struct relay *relay, struct buffer *outgoing)
{
    struct buffer *unwritten = &relay->unwritten;
    ssize_t sent = send(relay->fd, unwritten->data, unwritten->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    relay->has_written_all |= sent < 0;
    size_t used = sent < 0 ? unwritten->size : (size_t)sent;
    buffer_drop_front(unwritten, used);
    if (!unwritten->size)
        buffer_free(unwritten);
    credit_return(&relay->consumed, used, relay->channel, outgoing);
}

static bool read_some(struct relay *relay, struct buffer *outgoing)
{
    char chunk[CHUNK_SIZE];
    size_t room = relay->credit < sizeof chunk ? relay->credit : sizeof chunk;
    ssize_t size = recv(relay->fd, chunk, room, MSG_DONTWAIT);
    if (size == 0 && relay->can_half_close) {
        relay->has_read_all = true;
        packet_write(outgoing, (struct packet){PACKET_END, relay->channel, true});
        return true;
    }
    if (size <= 0)
        return size < 0 && (errno == EAGAIN || errno == EINTR);
    relay->credit -= (size_t)size;
    packet_write(outgoing, (struct packet){PACKET_DATA, relay->channel, 0, (uint32_t)size, chunk});
    return true;
}

static bool wants_to_read(const struct relay *relay)
{
    return relay->credit && !relay->other_end_closed && !relay->has_read_all;
}

bool relay_advance(struct relay *relay, bool is_readable, struct buffer *outgoing)
{
    if (relay->fd < 0)
        return !relay->other_end_closed;
    if (relay->unwritten.size)
        write_some(relay, outgoing);
    if (relay->other_end_closed)
        return relay->unwritten.size > 0;
    if (relay->has_received_all && !relay->unwritten.size && !relay->has_written_all) {
        relay->has_written_all = true;
        shutdown(relay->fd, SHUT_WR);
    }
    if (is_readable && wants_to_read(relay) && !read_some(relay, outgoing))
        return false;
    return !relay->has_read_all || !relay->has_written_all;
}

uint32_t relay_events(const struct relay *relay)
{
    return (wants_to_read(relay) ? EPOLLIN : 0) | (relay->unwritten.size ? EPOLLOUT : 0);
}

void relay_close(struct relay *relay, struct buffer *outgoing)
{
    if (!relay->other_end_closed)
        packet_write(outgoing, (struct packet){PACKET_END, relay->channel});
    close_descriptor(&relay->fd);
    buffer_free(&relay->unwritten);
}
