#include "executors/tools/tool_socket.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#define MOST_AT_ONCE MIB

static size_t next_piece(const struct tool_socket *socket, size_t size)
{
    return size - socket->passed < MOST_AT_ONCE ? size - socket->passed : MOST_AT_ONCE;
}

static enum tool_progress count(struct tool_socket *socket, ssize_t moved, size_t size)
{
    if (moved <= 0)
        return moved < 0 && errno == EAGAIN ? TOOL_UNDER_WAY : TOOL_BROKEN;
    socket->passed += (size_t)moved;
    if (socket->passed < size)
        return TOOL_UNDER_WAY;
    socket->passed = 0;
    return TOOL_WHOLE;
}

static enum tool_progress receive(struct tool_socket *socket, char *whole, size_t size)
{
    return count(socket, recv(socket->fd, whole + socket->passed, next_piece(socket, size), 0),
                 size);
}

enum tool_progress tool_socket_read_head(struct tool_socket *socket)
{
    struct tool_head *head = &socket->head;
    enum tool_progress progress = receive(socket, (char *)head, sizeof *head);
    if (progress != TOOL_WHOLE)
        return progress;
    head->size = be64toh(head->size);
    return head->name[sizeof head->name - 1] ? TOOL_BROKEN : TOOL_WHOLE;
}

enum tool_progress tool_socket_read_value(struct tool_socket *socket)
{
    size_t size = socket->head.size;
    if (!socket->value && !(socket->value = malloc(size + 1)))
        return TOOL_BROKEN;
    socket->value[size] = '\0';
    return size ? receive(socket, socket->value, size) : TOOL_WHOLE;
}

enum tool_progress tool_socket_send_answer(struct tool_socket *socket)
{
    const struct buffer *answer = &socket->answer;
    if (answer->failed)
        return TOOL_BROKEN;
    ssize_t sent = send(socket->fd, answer->data + socket->passed, next_piece(socket, answer->size),
                        MSG_NOSIGNAL);
    return count(socket, sent, answer->size);
}

void tool_socket_close(struct tool_socket *socket)
{
    close_descriptor(&socket->fd);
    free(TAKE(socket->value));
    buffer_free(&socket->answer);
}

struct buffer tool_frame(const char *name, const void *value, size_t size)
{
    struct tool_head head = {.size = htobe64(size)};
    snprintf(head.name, sizeof head.name, "%s", name);
    struct buffer frame = BUFFER(sizeof head + size);
    buffer_append(&frame, &head, sizeof head);
    buffer_append(&frame, value, size);
    return frame;
}
