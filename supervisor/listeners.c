#include "supervisor/listeners.h"

#include "stream/pump.h"
#include "supervisor/sockets.h"
#include "supervisor/stream.h"
#include "supervisor/watch.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

struct listener {
    struct watch watch;
    struct listener *next;
    uint32_t channel;
    /* -1 once it is closed. It is freed with its last connection. */
    int fd;
    int port;
    unsigned connections;
    char path[];
};

/* A connection to a port, which goes on to a socket in the shared folder. */
struct short_cut {
    struct side {
        struct watch watch;
        struct short_cut *whole;
    } sides[2];
    struct pump pump;
    struct listener *listener;
};

static struct listener *listeners;
static unsigned all_connections;
static uint32_t channels_made;

/* Past the bounds, callers wait in the backlog. */
static void review_listeners(void)
{
    for (struct listener **at = &listeners, *listener; (listener = *at);) {
        bool has_room =
            listener->connections < MAX_CONNECTIONS && all_connections < MAX_CONNECTIONS_IN_ALL;
        if (listener->fd >= 0)
            watch_set(&listener->watch, listener->fd, has_room ? EPOLLIN : 0);
        if (listener->fd >= 0 || listener->connections) {
            at = &listener->next;
        } else {
            *at = listener->next;
            free(listener);
        }
    }
}

static void count_end(void *data)
{
    struct listener *listener = data;
    listener->connections--;
    all_connections--;
    review_listeners();
}

static void advance_short_cut(struct watch *watch)
{
    struct short_cut *cut = ((struct side *)watch)->whole;
    struct pump *pump = &cut->pump;
    bool goes_on = pump_advance(pump);
    for (int i = 0; i < 2 && goes_on; i++)
        goes_on = watch_set(&cut->sides[i].watch, pump->ends[i].fd, pump_events(pump, i));
    if (goes_on)
        return;
    for (int i = 0; i < 2; i++) {
        watch_set(&cut->sides[i].watch, pump->ends[i].fd, 0);
        close(pump->ends[i].fd);
    }
    pump_free(pump);
    count_end(cut->listener);
    free(cut);
}

/* This and the next take over `fd` unless they fail. */
static bool take_short_cut(struct listener *listener, int fd)
{
    AUTO_CLOSE int onward = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct short_cut *cut =
        sockets_connect_to_path(onward, listener->path) ? malloc(sizeof *cut) : NULL;
    if (!cut)
        return false;
    struct side side = {{advance_short_cut}, cut};
    *cut = (struct short_cut){{side, side}, pump_new(fd, take_descriptor(&onward)), listener};
    advance_short_cut(&cut->sides[0].watch);
    return true;
}

static bool take_channel(struct listener *listener, int fd)
{
    uint32_t channel = FIRST_CONNECTION_CHANNEL | channels_made++;
    stream_report((struct packet){REPORT_CONNECTION, channel, (int32_t)listener->channel});
    return sockets_join(channel, fd, count_end, listener);
}

static void admit(struct watch *watch)
{
    struct listener *listener = (struct listener *)watch;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    listener->connections++;
    all_connections++;
    if (!(listener->port && *listener->path ? take_short_cut : take_channel)(listener, fd)) {
        close(fd);
        count_end(listener);
    }
    review_listeners();
}

/* Its connections inherit TCP_NODELAY. */
static int listen_at_port(int port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bool listens =
        bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0;
    return listens ? take_descriptor(&fd) : -1;
}

void listeners_open(const struct packet *request)
{
    const char *given = packet_next_text(request, NULL), *path = given ? given : "";
    int port = request->value;
    AUTO_FREE struct listener *listener = calloc(1, sizeof *listener + strlen(path) + 1);
    int fd = !listener ? -1 : port ? listen_at_port(port) : sockets_listen_at_path(path);
    if (fd < 0) {
        if (port)
            stream_report((struct packet){REPORT_NO_PORT, (uint32_t)port, errno});
        return;
    }
    *listener = (struct listener){{admit}, listeners, request->channel, fd, port};
    memcpy(listener->path, path, strlen(path) + 1);
    listeners = TAKE(listener);
    review_listeners();
}

void listeners_close(const struct packet *request)
{
    for (struct listener *each = listeners; each; each = each->next) {
        if (each->channel != request->channel || each->fd < 0)
            continue;
        watch_set(&each->watch, each->fd, 0);
        close_descriptor(&each->fd);
        if (!each->port)
            unlink(each->path);
    }
    review_listeners();
}
