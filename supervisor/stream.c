#include "supervisor/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdalign.h>
#include <sys/uio.h>
#include <unistd.h>

static int owner_fd = -1;
static bool open_now = true;

void wire_open(int owner)
{
    owner_fd = owner;
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
}

bool wire_is_open(void)
{
    return open_now;
}

/* A child of the owner may hold the stream open, so the owner's own death counts too. */
static void wait_for(int fd, short events)
{
    struct pollfd watched[] = {{fd, events, 0}, {owner_fd, POLLIN, 0}, {STDIN_FILENO, 0, 0}};
    poll(watched, 3, -1);
    if (!(watched[0].revents & events))
        open_now = false;
}

static bool read_exactly(void *into, size_t size)
{
    for (size_t done = 0; open_now && done < size;) {
        ssize_t got = read(STDIN_FILENO, (char *)into + done, size - done);
        if (got > 0)
            done += (size_t)got;
        else if (got < 0 && errno == EAGAIN)
            wait_for(STDIN_FILENO, POLLIN);
        else
            open_now = false;
    }
    return open_now;
}

bool wire_receive(struct packet *packet, char **payload)
{
    static alignas(max_align_t) char room[PACKET_MAX_SIZE + 1];
    open_now = read_exactly(packet, sizeof *packet) && packet->size <= PACKET_MAX_SIZE &&
               read_exactly(room, packet->size);
    if (open_now)
        room[packet->size] = '\0';
    *payload = room;
    return open_now;
}

void wire_report(enum packet_type type, uint32_t job, int32_t value, const void *data, size_t size)
{
    struct packet packet = {type, job, value, (uint32_t)size};
    struct iovec parts[] = {{&packet, sizeof packet}, {(void *)data, size}};
    while (open_now && parts[0].iov_len + parts[1].iov_len) {
        ssize_t written = writev(STDOUT_FILENO, parts, 2);
        if (written < 0 && errno == EAGAIN)
            wait_for(STDOUT_FILENO, POLLOUT);
        else if (written < 0)
            open_now = false;
        for (int i = 0; i < 2 && written > 0; i++) {
            size_t used = (size_t)written < parts[i].iov_len ? (size_t)written : parts[i].iov_len;
            parts[i] = (struct iovec){(char *)parts[i].iov_base + used, parts[i].iov_len - used};
            written -= (ssize_t)used;
        }
    }
}
