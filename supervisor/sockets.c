#include "supervisor/sockets.h"

#include "supervisor/common/relay.h"
#include "supervisor/stream.h"
#include "supervisor/watch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

struct relayed_socket {
    struct watch watch;
    struct relayed_socket *next;
    struct relay relay;
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in loopback;
    } address;
};

static struct relayed_socket *sockets;

static void drop(struct relayed_socket *relayed)
{
    struct relayed_socket **at = &sockets;
    while (*at != relayed)
        at = &(*at)->next;
    *at = relayed->next;
    watch_set(&relayed->watch, relayed->relay.fd, 0);
    relay_close(&relayed->relay, stream_outgoing());
    free(relayed);
}

static void advance(struct relayed_socket *relayed, bool is_readable)
{
    struct relay *relay = &relayed->relay;
    if (!relay_advance(relay, is_readable, stream_outgoing()) ||
        (relay->fd >= 0 && !watch_set(&relayed->watch, relay->fd, relay_events(relay))))
        drop(relayed);
}

static void on_ready(struct watch *watch)
{
    advance((struct relayed_socket *)watch, true);
}

/* On loopback the outcome is known as soon as connect returns, and a second call gives it. */
static void try_connecting(struct relayed_socket *relayed)
{
    const struct sockaddr *address = &relayed->address.any;
    bool is_local = address->sa_family == AF_UNIX;
    socklen_t size = is_local ? sizeof(struct sockaddr_un) : sizeof(struct sockaddr_in);
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(fd, address, size) < 0 && (is_local || connect(fd, address, size) < 0))
        return;
    if (!is_local)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    relayed->relay.fd = take_descriptor(&fd);
    advance(relayed, false);
}

void sockets_connect(const struct packet *request)
{
    const char *path = packet_next_text(request, NULL);
    struct relayed_socket *relayed = malloc(sizeof *relayed);
    if (!relayed) {
        stream_report((struct packet){PACKET_END, request->channel});
        return;
    }
    *relayed = (struct relayed_socket){{on_ready}, sockets, relay_new(request->channel, -1)};
    sockets = relayed;
    if (path) {
        struct sockaddr_un *local = &relayed->address.local;
        local->sun_family = AF_UNIX;
        snprintf(local->sun_path, sizeof local->sun_path, "%s", path);
    } else {
        relayed->address.loopback = (struct sockaddr_in){
            .sin_family = AF_INET,
            .sin_port = htons((uint16_t)request->value),
            .sin_addr = {htonl(INADDR_LOOPBACK)},
        };
    }
}

void sockets_take(const struct packet *packet)
{
    struct relayed_socket *relayed = sockets;
    while (relayed && relayed->relay.channel != packet->channel)
        relayed = relayed->next;
    if (relayed && relay_take(&relayed->relay, packet))
        advance(relayed, false);
    else if (relayed)
        drop(relayed);
}

bool sockets_retry(void)
{
    for (struct relayed_socket *each = sockets, *next; each; each = next) {
        next = each->next;
        if (each->relay.fd < 0)
            try_connecting(each);
    }
    for (const struct relayed_socket *each = sockets; each; each = each->next)
        if (each->relay.fd < 0)
            return true;
    return false;
}
