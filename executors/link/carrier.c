#include "executors/link/carrier.h"

#include "stream/relay.h"
#include "support/bell.h"
#include "support/lock.h"
#include "support/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define HEARTBEATS_IN_PATIENCE 4
/* Windows keep an honest supervisor far below this. */
#define MOST_UNDELIVERED (32 * MIB)
#define MOST_UNSENT (4 * CHUNK_SIZE)
/* Forks and connections together. */
#define MAX_RELAYS (1024 + MAX_CONNECTIONS_IN_ALL)
#define READ_SIZE (2 * CHUNK_SIZE)
#define READS_IN_A_PASS 8

enum {
    WAIT_BELL,
    WAIT_LINK,
    WAIT_NEAR,
    WAIT_FIRST_RELAY
};

struct far_listener {
    struct far_listener *next;
    uint32_t channel;
    int pipe;
};

struct carrier {
    /* The places that need the link; and those, with the thread, that need this memory. */
    atomic_uint users, holders;
    atomic_bool is_cut;
    int bell;
    /* Rung when the link has been closed. */
    int closed;

    /* The thread holds it except while it waits. It guards `to_link`, the relays and the listeners.
     */
    pthread_mutex_t lock;
    struct remote_link *link;
    /* To the place that made the link; -1 once that has left. */
    int near;
    struct buffer from_near, to_link, from_link, to_near;
    bool link_is_congested, link_has_more;
    struct relay *relays;
    size_t relay_count, next_to_read;
    struct far_listener *listeners;
    uint32_t next_channel;

    int64_t patience, heard_at, heartbeat_due;
};

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/* Only whole packets go on, since heartbeats and the forks' go between them. */
static void read_near(struct carrier *carrier)
{
    struct buffer *incoming = &carrier->from_near;
    char *room = buffer_reserve(incoming, READ_SIZE);
    ssize_t size = room ? recv(carrier->near, room, READ_SIZE, MSG_DONTWAIT) : 0;
    if (size <= 0) {
        if (size == 0 || !would_block())
            close_descriptor(&carrier->near);
        return;
    }
    buffer_resize(incoming, incoming->size + (size_t)size);
    struct packet packet;
    size_t whole = 0;
    while (packet_read(incoming, &whole, &packet) == PACKET_WHOLE)
        continue;
    buffer_append(&carrier->to_link, incoming->data, whole);
    buffer_drop_front(incoming, whole);
}

static void write_near(struct carrier *carrier)
{
    struct buffer *outgoing = &carrier->to_near;
    if (!outgoing->size)
        return;
    ssize_t sent = send(carrier->near, outgoing->data, outgoing->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0 || !would_block())
        buffer_drop_front(outgoing, sent >= 0 ? (size_t)sent : outgoing->size);
}

/* Returns the other end of the new relay's socket, or -1 with errno. */
static int add_relay(struct carrier *carrier, uint32_t channel)
{
    errno = EMFILE;
    if (carrier->relay_count == MAX_RELAYS)
        return -1;
    struct relay *relays = reallocarray(carrier->relays, carrier->relay_count + 1, sizeof *relays);
    if (!relays)
        return -1;
    carrier->relays = relays;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -1;
    struct relay *relay = &relays[carrier->relay_count++];
    *relay = relay_new(channel, ends[0]);
    relay->can_half_close = channel >= FIRST_CONNECTION_CHANNEL;
    return ends[1];
}

static struct far_listener **find_listener(struct carrier *carrier, uint32_t channel)
{
    struct far_listener **at = &carrier->listeners;
    while (*at && (*at)->channel != channel)
        at = &(*at)->next;
    return at;
}

/* The supervisor keeps to half of these bounds. It counts a connection out before this end does. */
static bool has_room(const struct carrier *carrier, const struct far_listener *listener)
{
    size_t connections = 0;
    for (size_t i = 0; i < carrier->relay_count; i++)
        connections += carrier->relays[i].can_half_close;
    int waiting;
    return connections / 2 < MAX_CONNECTIONS_IN_ALL &&
           ioctl(listener->pipe, FIONREAD, &waiting) == 0 &&
           (size_t)waiting / sizeof(int) / 2 < MAX_CONNECTIONS;
}

static void admit(struct carrier *carrier, const struct packet *report)
{
    const struct far_listener *listener = *find_listener(carrier, (uint32_t)report->value);
    int fd = listener && has_room(carrier, listener) ? add_relay(carrier, report->channel) : -1;
    if (fd < 0)
        packet_write(&carrier->to_link, (struct packet){PACKET_END, report->channel});
    else if (write(listener->pipe, &fd, sizeof fd) < 0)
        close(fd);
}

/* False if it breaks the rules. Packets for a relay that has closed may have been on their way. */
static bool deliver(struct carrier *carrier, const struct packet *packet)
{
    if (packet->type == REPORT_HEARTBEAT)
        return true;
    if (packet->type == REPORT_CONNECTION && packet->channel >= FIRST_CONNECTION_CHANNEL) {
        admit(carrier, packet);
        return true;
    }
    if (packet->channel < FIRST_FORK_CHANNEL) {
        packet_write(&carrier->to_near, *packet);
        return !carrier->to_near.failed;
    }
    for (size_t i = 0; i < carrier->relay_count; i++)
        if (carrier->relays[i].channel == packet->channel)
            return relay_take(&carrier->relays[i], packet);
    return true;
}

static bool read_link(struct carrier *carrier)
{
    struct buffer *incoming = &carrier->from_link;
    carrier->link_has_more = true;
    for (int reads = 0; reads < READS_IN_A_PASS; reads++) {
        char *room = buffer_reserve(incoming, READ_SIZE);
        ssize_t size = room ? carrier->link->receive(carrier->link, room, READ_SIZE) : 0;
        if (size <= 0) {
            carrier->link_has_more = false;
            return size < 0 && would_block();
        }
        carrier->heard_at = clock_now();
        buffer_resize(incoming, incoming->size + (size_t)size);
        struct packet packet;
        enum packet_state state;
        size_t used = 0;
        while ((state = packet_read(incoming, &used, &packet)) == PACKET_WHOLE)
            if (!deliver(carrier, &packet))
                return false;
        if (state == PACKET_TOO_LARGE)
            return false;
        buffer_drop_front(incoming, used);
        write_near(carrier);
    }
    return true;
}

static bool write_link(struct carrier *carrier)
{
    struct buffer *outgoing = &carrier->to_link;
    if (!outgoing->size && !carrier->link_is_congested)
        return true;
    size_t sent = 0;
    ssize_t size;
    while ((size = carrier->link->send(carrier->link, buffer_text(outgoing) + sent,
                                       outgoing->size - sent)) > 0)
        sent += (size_t)size;
    if (size < 0 && !would_block())
        return false;
    buffer_drop_front(outgoing, sent);
    carrier->link_is_congested = size < 0 || outgoing->size;
    return !outgoing->failed;
}

/* What is left is for the place's own requests, so that downloads do not hold up a kill. */
static bool has_room_for_relays(const struct carrier *carrier)
{
    return carrier->to_link.size < MOST_UNSENT / 2;
}

/* Those that came during the wait are at the end, beyond `count`. They take turns at the room. */
static void advance_relays(struct carrier *carrier, const struct pollfd *waits, size_t count)
{
    size_t first = carrier->next_to_read, kept = 0;
    for (size_t turn = 0; turn < carrier->relay_count; turn++) {
        size_t i = (first + turn) % carrier->relay_count;
        bool reads = i < count && waits[i].revents && has_room_for_relays(carrier);
        if (reads)
            carrier->next_to_read = i + 1;
        if (!relay_advance(&carrier->relays[i], reads, &carrier->to_link))
            relay_close(&carrier->relays[i], &carrier->to_link);
    }
    for (size_t i = 0; i < carrier->relay_count; i++)
        if (carrier->relays[i].fd >= 0)
            carrier->relays[kept++] = carrier->relays[i];
    carrier->relay_count = kept;
}

static void beat(struct carrier *carrier)
{
    if (clock_now() < carrier->heartbeat_due)
        return;
    int32_t milliseconds = (int32_t)(carrier->patience / MILLISECOND);
    packet_write(&carrier->to_link, (struct packet){REQUEST_HEARTBEAT, 0, milliseconds});
    carrier->heartbeat_due = clock_now() + carrier->patience / HEARTBEATS_IN_PATIENCE;
}

static struct pollfd wait_for(int fd, bool reads, bool writes)
{
    short events = (short)((reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
    return (struct pollfd){events ? fd : -1, events};
}

/* Returns the number of relays in `waits`. */
static size_t await_work(struct carrier *carrier, struct pollfd *waits)
{
    size_t relay_count = carrier->relay_count;
    waits[WAIT_BELL] = wait_for(carrier->bell, true, false);
    waits[WAIT_LINK] = wait_for(carrier->link->fd, true, carrier->link_is_congested);
    waits[WAIT_NEAR] =
        wait_for(carrier->near, carrier->to_link.size < MOST_UNSENT, carrier->to_near.size);
    for (size_t i = 0; i < relay_count; i++) {
        uint32_t events = relay_events(&carrier->relays[i]);
        waits[WAIT_FIRST_RELAY + i] =
            wait_for(carrier->relays[i].fd, events & EPOLLIN && has_room_for_relays(carrier),
                     events & EPOLLOUT);
    }
    int64_t silent_at = carrier->heard_at + carrier->patience;
    int64_t left =
        (silent_at < carrier->heartbeat_due ? silent_at : carrier->heartbeat_due) - clock_now();
    int milliseconds = carrier->link_has_more || left < 0 ? 0 : (int)(left / MILLISECOND) + 1;
    pthread_mutex_unlock(&carrier->lock);
    poll(waits, WAIT_FIRST_RELAY + relay_count, milliseconds);
    pthread_mutex_lock(&carrier->lock);
    if (waits[WAIT_BELL].revents)
        bell_clear(carrier->bell);
    return relay_count;
}

/* False once the link is of no more use. */
static bool make_pass(struct carrier *carrier)
{
    struct pollfd waits[WAIT_FIRST_RELAY + MAX_RELAYS];
    size_t relay_count = await_work(carrier, waits);
    if (waits[WAIT_NEAR].revents & ~POLLOUT)
        read_near(carrier);
    bool is_up = !(waits[WAIT_LINK].revents || carrier->link_has_more) || read_link(carrier);
    write_near(carrier);
    advance_relays(carrier, waits + WAIT_FIRST_RELAY, relay_count);
    beat(carrier);
    return is_up && write_link(carrier) && !carrier->is_cut &&
           clock_now() < carrier->heard_at + carrier->patience;
}

/* Unlike close, shutdown works even if a fork of the caller holds a copy. */
static void hang_up(int *fd)
{
    shutdown(*fd, SHUT_RDWR);
    close_descriptor(fd);
}

static void *carry(void *data)
{
    struct carrier *carrier = data;
    pthread_mutex_lock(&carrier->lock);
    carrier->link_has_more = true;
    while (make_pass(carrier))
        continue;
    carrier->is_cut = true;
    hang_up(&carrier->near);
    while (carrier->relay_count) {
        struct relay *relay = &carrier->relays[--carrier->relay_count];
        hang_up(&relay->fd);
        relay_close(relay, &carrier->to_link);
    }
    pthread_mutex_unlock(&carrier->lock);
    carrier->link->close(carrier->link);
    bell_ring(carrier->closed);
    carrier_free(carrier);
    return NULL;
}

struct carrier *carrier_new(struct remote_link *link, int64_t patience, int *socket)
{
    int ends[2] = {-1, -1};
    pthread_t thread;
    struct carrier *carrier = malloc(sizeof *carrier);
    if (carrier) {
        bool is_paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
        *carrier = (struct carrier){
            .users = 1,
            .holders = 2,
            .bell = bell_new(),
            .closed = bell_new(),
            .lock = PTHREAD_MUTEX_INITIALIZER,
            .link = link,
            .near = ends[0],
            .from_near = BUFFER(PACKET_MAX_SIZE + 2 * READ_SIZE),
            .from_link = BUFFER(PACKET_MAX_SIZE + 2 * READ_SIZE),
            .to_link = BUFFER(MOST_UNDELIVERED),
            .to_near = BUFFER(MOST_UNDELIVERED),
            .next_channel = FIRST_FORK_CHANNEL,
            .patience = patience,
            .heard_at = clock_now(),
        };
        if (is_paired && carrier->bell >= 0 && carrier->closed >= 0 &&
            thread_start(&thread, carry, carrier)) {
            pthread_detach(thread);
            *socket = ends[1];
            return carrier;
        }
    }
    int failure = errno;
    close_descriptor(&ends[0]);
    close_descriptor(&ends[1]);
    link->close(link);
    if (carrier)
        carrier->holders = 1;
    carrier_free(carrier);
    errno = failure;
    return NULL;
}

int carrier_add_fork(struct carrier *carrier, const char *path)
{
    LOCK_SCOPE(&carrier->lock);
    errno = ENOTCONN;
    uint32_t channel = carrier->next_channel++;
    int socket = carrier->is_cut ? -1 : add_relay(carrier, channel);
    if (socket < 0)
        return -1;
    packet_write(&carrier->to_link,
                 (struct packet){REQUEST_ACCEPT, channel, 0, (uint32_t)strlen(path) + 1, path});
    carrier->users++;
    carrier->holders++;
    bell_ring(carrier->bell);
    return socket;
}

uint32_t carrier_listen(struct carrier *carrier, struct packet request, int pipe)
{
    struct far_listener *listener = malloc(sizeof *listener);
    if (!listener)
        return 0;
    LOCK_SCOPE(&carrier->lock);
    request.channel = carrier->next_channel++;
    *listener = (struct far_listener){carrier->listeners, request.channel, pipe};
    carrier->listeners = listener;
    packet_write(&carrier->to_link, request);
    carrier->holders++;
    bell_ring(carrier->bell);
    return request.channel;
}

void carrier_stop_listening(struct carrier *carrier, uint32_t channel)
{
    pthread_mutex_lock(&carrier->lock);
    struct far_listener **at = find_listener(carrier, channel);
    AUTO_FREE struct far_listener *listener = *at;
    if (listener)
        *at = listener->next;
    packet_write(&carrier->to_link, (struct packet){REQUEST_STOP_LISTENING, channel});
    bell_ring(carrier->bell);
    pthread_mutex_unlock(&carrier->lock);
    carrier_free(carrier);
}

void carrier_cut(struct carrier *carrier)
{
    carrier->is_cut = true;
    bell_ring(carrier->bell);
}

bool carrier_release(struct carrier *carrier)
{
    if (--carrier->users > 0)
        return false;
    carrier_cut(carrier);
    return true;
}

bool carrier_await(struct carrier *carrier, struct loop *loop, int64_t deadline)
{
    return loop_await(loop, carrier->closed, deadline);
}

void carrier_free(struct carrier *carrier)
{
    if (!carrier || --carrier->holders > 0)
        return;
    close_descriptor(&carrier->bell);
    close_descriptor(&carrier->closed);
    buffer_free(&carrier->from_near);
    buffer_free(&carrier->to_link);
    buffer_free(&carrier->from_link);
    buffer_free(&carrier->to_near);
    free(carrier->relays);
    free(carrier);
}
