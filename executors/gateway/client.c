#include "executors/gateway/client.h"

#include "support/waiting.h"

#include <errno.h>
#include <string.h>

#define LINGER (2 * SECOND)

static bool await(const struct client *client, short events, int64_t deadline)
{
    struct pollfd waits[] = {{client->fd, events}, {client->stop, POLLIN}};
    do
        poll_until(waits, COUNT(waits), deadline);
    while (!waits[0].revents && !waits[1].revents && clock_now() < deadline);
    return waits[0].revents && !waits[1].revents;
}

bool client_read(struct client *client, int64_t deadline)
{
    struct buffer *input = &client->input;
    size_t wanted = input->ceiling - input->size;
    char *room = wanted ? buffer_reserve(input, wanted) : NULL;
    if (!room || clock_now() > deadline || !await(client, POLLIN, deadline))
        return false;
    ssize_t size = recv(client->fd, room, wanted, MSG_DONTWAIT);
    if (size > 0)
        buffer_resize(input, input->size + (size_t)size);
    return size > 0;
}

bool client_write(struct client *client, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(client->fd, data + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && (errno != EAGAIN || !await(client, POLLOUT, NEVER)))
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

/* Of an answer to CONNECT, most programs show the first line alone. */
void client_answer(struct client *client, int status, const char *reason)
{
    AUTO_BUFFER answer = BUFFER(8 * KIB);
    buffer_printf(&answer,
                  "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\ncellkeep: %s\n",
                  status, reason, strlen("cellkeep: \n") + strlen(reason), reason);
    client_write(client, answer.data, answer.size);
}

bool client_must_stop(const struct client *client)
{
    return poll(&(struct pollfd){client->stop, POLLIN}, 1, 0) > 0;
}

bool client_has_closed(const struct client *client)
{
    return poll(&(struct pollfd){client->fd, POLLRDHUP}, 1, 0) > 0;
}

void client_linger(struct client *client)
{
    int64_t deadline = clock_now() + LINGER;
    shutdown(client->fd, SHUT_WR);
    do
        buffer_resize(&client->input, 0);
    while (client_read(client, deadline));
}
