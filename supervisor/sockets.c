#include "supervisor/sockets.h"

#include "supervisor/common/relay.h"
#include "supervisor/stream.h"
#include "supervisor/watch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

struct connection {
    struct watch watch;
    struct connection *next;
    struct relay relay;
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in loopback;
    } address;
};

static struct connection *connections;

static void drop(struct connection *connection)
{
    struct connection **at = &connections;
    while (*at != connection)
        at = &(*at)->next;
    *at = connection->next;
    watch_set(&connection->watch, connection->relay.fd, 0);
    relay_close(&connection->relay, stream_outgoing());
    free(connection);
}

static void advance(struct connection *connection, bool is_readable)
{
    struct relay *relay = &connection->relay;
    if (!relay_advance(relay, is_readable, stream_outgoing()) ||
        (relay->fd >= 0 && !watch_set(&connection->watch, relay->fd, relay_events(relay))))
        drop(connection);
}

static void on_ready(struct watch *watch)
{
    advance((struct connection *)watch, true);
}

/* On loopback the outcome is known as soon as connect returns, and a second call gives it. */
static void try_connecting(struct connection *connection)
{
    const struct sockaddr *address = &connection->address.any;
    bool is_local = address->sa_family == AF_UNIX;
    socklen_t size = is_local ? sizeof(struct sockaddr_un) : sizeof(struct sockaddr_in);
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(fd, address, size) < 0 && (is_local || connect(fd, address, size) < 0))
        return;
    if (!is_local)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    connection->relay.fd = take_descriptor(&fd);
    advance(connection, false);
}

void sockets_connect(const struct packet *request)
{
    const char *path = packet_next_text(request, NULL);
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        stream_report((struct packet){PACKET_END, request->channel});
        return;
    }
    *connection = (struct connection){{on_ready}, connections, relay_new(request->channel, -1)};
    connections = connection;
    if (path) {
        struct sockaddr_un *local = &connection->address.local;
        local->sun_family = AF_UNIX;
        snprintf(local->sun_path, sizeof local->sun_path, "%s", path);
    } else {
        connection->address.loopback = (struct sockaddr_in){
            .sin_family = AF_INET,
            .sin_port = htons((uint16_t)request->value),
            .sin_addr = {htonl(INADDR_LOOPBACK)},
        };
    }
}

void sockets_take(const struct packet *packet)
{
    struct connection *connection = connections;
    while (connection && connection->relay.channel != packet->channel)
        connection = connection->next;
    if (connection && relay_take(&connection->relay, packet))
        advance(connection, false);
    else if (connection)
        drop(connection);
}

bool sockets_retry(void)
{
    for (struct connection *each = connections, *next; each; each = next) {
        next = each->next;
        if (each->relay.fd < 0)
            try_connecting(each);
    }
    for (const struct connection *each = connections; each; each = each->next)
        if (each->relay.fd < 0)
            return true;
    return false;
}
