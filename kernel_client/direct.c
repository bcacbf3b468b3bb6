#include "kernel_client/direct.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define HEAD_SIZE (1 + FRAME_COUNT * sizeof(uint32_t))
#define LARGEST_READ MIB

struct direct direct_new(struct loop *loop)
{
    return (struct direct){loop, -1, BUFFER(WIRE_MAX_SIZE + 4 * LARGEST_READ), BUFFER(2 * GIB)};
}

cellkeep_status direct_open(struct direct *direct, const struct connection *connection,
                            cellkeep_error **error)
{
    AUTO_CLOSE int pin = -1;
    TRY(connection_pin_socket(connection, CHANNEL_SHELL, &pin, error));
    if (pin < 0)
        return CELLKEEP_OK;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", pin);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        loop_watch(direct->loop, fd, EPOLLIN))
        direct->fd = take_descriptor(&fd);
    else if (errno != ECONNREFUSED && errno != EAGAIN)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot connect to the kernel at %s",
                          connection->address);
    return CELLKEEP_OK;
}

void direct_close(struct direct *direct)
{
    if (direct->fd >= 0) {
        loop_watch(direct->loop, direct->fd, 0);
        /* The kernel takes one client at a time, and a fork of the caller may hold a copy. */
        shutdown(direct->fd, SHUT_RDWR);
        close_descriptor(&direct->fd);
    }
    buffer_free(&direct->incoming);
    buffer_free(&direct->outgoing);
    direct->taken = direct->sent = 0;
}

/* False if the kernel has gone. What it sent before that can still be read. */
static bool send_rest(struct direct *direct, bool was_waiting)
{
    struct buffer *outgoing = &direct->outgoing;
    ssize_t size = send(direct->fd, outgoing->data + direct->sent, outgoing->size - direct->sent,
                        MSG_NOSIGNAL);
    bool has_failed = size < 0 && errno != EAGAIN;
    direct->sent += size > 0 ? (size_t)size : 0;
    bool is_waiting = !has_failed && direct->sent < outgoing->size;
    if (!is_waiting) {
        buffer_free(outgoing);
        direct->sent = 0;
    }
    if (is_waiting != was_waiting)
        loop_watch(direct->loop, direct->fd, is_waiting ? EPOLLIN | EPOLLOUT : EPOLLIN);
    return !has_failed;
}

bool direct_send(struct direct *direct, enum channel_kind kind,
                 const struct frame frames[FRAME_COUNT])
{
    struct buffer *outgoing = &direct->outgoing;
    size_t size = HEAD_SIZE;
    for (int i = 0; i < FRAME_COUNT; i++)
        size += frames[i].size;
    bool was_waiting = outgoing->size;
    if (direct->fd < 0 || !buffer_reserve(outgoing, size))
        return false;
    buffer_append(outgoing, &(uint8_t){(uint8_t)kind}, 1);
    for (int i = 0; i < FRAME_COUNT; i++)
        buffer_append(outgoing, &(uint32_t){htonl((uint32_t)frames[i].size)}, sizeof(uint32_t));
    for (int i = 0; i < FRAME_COUNT; i++)
        buffer_append(outgoing, frames[i].data, frames[i].size);
    return send_rest(direct, was_waiting);
}

/* Returns the size of the next message, as far as it is known yet. */
static size_t find_frames(const struct direct *direct, struct frame frames[FRAME_COUNT])
{
    size_t size = HEAD_SIZE, present = direct->incoming.size - direct->taken;
    for (int i = 0; present >= HEAD_SIZE && i < FRAME_COUNT; i++) {
        const char *message = direct->incoming.data + direct->taken;
        uint32_t number;
        memcpy(&number, message + 1 + i * sizeof number, sizeof number);
        frames[i] = (struct frame){size <= present ? message + size : NULL, ntohl(number)};
        size += frames[i].size;
    }
    return size;
}

/* False at the end. */
static bool read_more(struct direct *direct)
{
    struct buffer *incoming = &direct->incoming;
    if (direct->taken)
        buffer_drop_front(incoming, direct->taken);
    direct->taken = 0;
    int waiting = 0;
    ioctl(direct->fd, FIONREAD, &waiting);
    size_t room = (size_t)waiting < LARGEST_READ ? (size_t)waiting + 1 : LARGEST_READ;
    char *end = buffer_reserve(incoming, room);
    ssize_t size = end ? recv(direct->fd, end, room, 0) : 0;
    if (size > 0)
        buffer_resize(incoming, incoming->size + (size_t)size);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

int direct_receive(struct direct *direct, struct frame frames[FRAME_COUNT])
{
    struct buffer *incoming = &direct->incoming;
    if (direct->taken == incoming->size) {
        buffer_free(incoming);
        direct->taken = 0;
    }
    size_t size = find_frames(direct, frames);
    bool is_open = direct->fd >= 0;
    if (is_open && size > incoming->size - direct->taken &&
        loop_take_ready(direct->loop, direct->fd)) {
        if (direct->outgoing.size)
            send_rest(direct, true);
        is_open = read_more(direct);
        size = find_frames(direct, frames);
    }
    if (!is_open || size > WIRE_MAX_SIZE)
        direct_close(direct);
    if (size > incoming->size - direct->taken)
        return -1;
    int kind = (uint8_t)incoming->data[direct->taken];
    direct->taken += size;
    /* The descriptor says nothing of what has been read already. */
    if (direct->taken < incoming->size)
        loop_again(direct->loop);
    return kind;
}
