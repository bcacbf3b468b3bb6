#include "supervisor/stream.h"

#include "supervisor/lease.h"
#include "supervisor/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>

static void (*serve_request)(const struct packet *request);
static bool is_open;
static struct buffer incoming = {.ceiling = PACKET_MAX_SIZE + 2 * CHUNK_SIZE};
/* Windows keep it far smaller. */
static struct buffer outgoing = {.ceiling = 256 * MIB};

static void read_requests(struct watch *watch)
{
    (void)watch;
    char *room = buffer_reserve(&incoming, CHUNK_SIZE);
    ssize_t size = room ? read(STDIN_FILENO, room, CHUNK_SIZE) : 0;
    if (size <= 0) {
        is_open &= size < 0 && errno == EAGAIN;
        return;
    }
    lease_renew();
    buffer_resize(&incoming, incoming.size + (size_t)size);
    struct packet request;
    enum packet_state state;
    size_t used = 0;
    while ((state = packet_read(&incoming, &used, &request)) == PACKET_WHOLE) {
        serve_request(&request);
        /* The next may take a while, as a sweep does. */
        stream_flush();
    }
    buffer_drop_front(&incoming, used);
    is_open &= state != PACKET_TOO_LARGE;
}

static void write_more(struct watch *watch)
{
    (void)watch;
    stream_flush();
}

static struct watch reading = {read_requests}, writing = {write_more};

bool stream_open(void (*serve)(const struct packet *request))
{
    serve_request = serve;
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    is_open = watch_set(&reading, STDIN_FILENO, EPOLLIN);
    return is_open;
}

bool stream_is_open(void)
{
    return is_open;
}

struct buffer *stream_outgoing(void)
{
    return &outgoing;
}

void stream_report(struct packet report)
{
    packet_write(&outgoing, report);
}

void stream_flush(void)
{
    ssize_t written = outgoing.size ? write(STDOUT_FILENO, outgoing.data, outgoing.size) : 0;
    if (outgoing.failed || (written < 0 && errno != EAGAIN))
        is_open = false;
    buffer_drop_front(&outgoing, written > 0 ? (size_t)written : 0);
    watch_set(&writing, STDOUT_FILENO, outgoing.size ? EPOLLOUT : 0);
}
