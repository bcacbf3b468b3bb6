#include "supervisor/sockets.h"

#include "stream/relay.h"
#include "supervisor/stream.h"
#include "supervisor/watch.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

struct relayed_socket {
    struct watch watch;
    struct relayed_socket *next;
    struct relay relay;
    int port;
    /* While it waits for someone to connect; else -1. */
    int listener;
    /* May be NULL. */
    void (*on_end)(void *owner);
    void *owner;
    /* Empty for a port. */
    char path[];
};

static struct relayed_socket *sockets;

static void stop_listening(struct relayed_socket *relayed)
{
    if (relayed->listener >= 0)
        unlink(relayed->path);
    close_descriptor(&relayed->listener);
}

static void drop(struct relayed_socket *relayed)
{
    struct relayed_socket **at = &sockets;
    while (*at != relayed)
        at = &(*at)->next;
    *at = relayed->next;
    stop_listening(relayed);
    watch_set(&relayed->watch, relayed->relay.fd, 0);
    relay_close(&relayed->relay, stream_outgoing());
    if (relayed->on_end)
        relayed->on_end(relayed->owner);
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

/* Code can write to the socket's folder, so no link there is followed. */
bool sockets_connect_to_path(int fd, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;
    AUTO_CLOSE int pin = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", pin);
    return fstat(pin, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

/* On loopback the outcome is known as soon as connect returns, and a second call gives it. */
static bool connect_to_port(int fd, int port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (int calls = 0; calls < 2; calls++)
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return true;
    return false;
}

int sockets_listen_at_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens =
        bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0;
    return listens ? take_descriptor(&fd) : -1;
}

static void try_accepting(struct relayed_socket *relayed)
{
    relayed->relay.fd = accept4(relayed->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (relayed->relay.fd >= 0) {
        stop_listening(relayed);
        advance(relayed, false);
    }
}

static void try_connecting(struct relayed_socket *relayed)
{
    bool has_path = *relayed->path;
    AUTO_CLOSE int fd =
        socket(has_path ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (has_path ? sockets_connect_to_path(fd, relayed->path)
                 : connect_to_port(fd, relayed->port)) {
        relayed->relay.fd = take_descriptor(&fd);
        advance(relayed, false);
    }
}

/* Without memory for it, the channel ends. */
static struct relayed_socket *add(uint32_t channel, const char *path)
{
    size_t size = path ? strlen(path) : 0;
    struct relayed_socket *relayed = malloc(sizeof *relayed + size + 1);
    if (!relayed) {
        stream_report((struct packet){PACKET_END, channel});
        return NULL;
    }
    *relayed = (struct relayed_socket){
        .watch = {on_ready},
        .next = sockets,
        .relay = relay_new(channel, -1),
        .listener = -1,
    };
    snprintf(relayed->path, size + 1, "%s", path ? path : "");
    sockets = relayed;
    return relayed;
}

void sockets_connect(const struct packet *request)
{
    struct relayed_socket *relayed = add(request->channel, packet_next_text(request, NULL));
    if (!relayed)
        return;
    relayed->port = request->value;
    if (request->type == REQUEST_ACCEPT &&
        (relayed->listener = sockets_listen_at_path(relayed->path)) < 0)
        drop(relayed);
}

bool sockets_join(uint32_t channel, int fd, void (*on_end)(void *owner), void *owner)
{
    struct relayed_socket *relayed = add(channel, NULL);
    if (!relayed)
        return false;
    relayed->relay.fd = fd;
    relayed->relay.can_half_close = true;
    relayed->on_end = on_end;
    relayed->owner = owner;
    advance(relayed, true);
    return true;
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
        if (each->listener >= 0)
            try_accepting(each);
        else if (each->relay.fd < 0)
            try_connecting(each);
    }
    for (const struct relayed_socket *each = sockets; each; each = each->next)
        if (each->relay.fd < 0)
            return true;
    return false;
}
