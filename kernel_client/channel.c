#include "kernel_client/channel.h"

#include "support/text.h"

#include <errno.h>
#include <sys/epoll.h>

/* The rest wait in the kernel. A shorter queue wakes ZeroMQ's thread more often, and changing the
 * length on a live socket can stall it for good. */
#define QUEUED_MESSAGES 32
#define RECONNECT_MS 2
#define RECONNECT_MAX_MS 32

static bool set_int(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static int get_int(void *socket, int option)
{
    int value = 0;
    size_t size = sizeof value;
    while (zmq_getsockopt(socket, option, &value, &size) < 0 && errno == EINTR)
        continue;
    return value;
}

static bool configure(void *socket, enum channel_kind kind, const char *identity)
{
    int64_t max_size = WIRE_MAX_SIZE;
    if (!set_int(socket, ZMQ_LINGER, 0) || !set_int(socket, ZMQ_RCVHWM, QUEUED_MESSAGES) ||
        !set_int(socket, ZMQ_RECONNECT_IVL, RECONNECT_MS) ||
        !set_int(socket, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MAX_MS) ||
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_size, sizeof max_size) < 0)
        return false;
    if (kind == CHANNEL_IOPUB)
        return zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0) == 0;
    /* With IMMEDIATE, "writable" means "connected", which shows when a kernel goes away. */
    return set_int(socket, ZMQ_IMMEDIATE, 1) &&
           zmq_setsockopt(socket, ZMQ_ROUTING_ID, identity, strlen(identity)) == 0;
}

static bool set_key(void *socket, int option, const char *key)
{
    return zmq_setsockopt(socket, option, key, CURVE_KEY_SIZE) == 0;
}

static bool encrypt_with(void *socket, const struct connection *connection)
{
    return !*connection->public_key ||
           (set_key(socket, ZMQ_CURVE_SERVERKEY, connection->public_key) &&
            set_key(socket, ZMQ_CURVE_PUBLICKEY, connection->public_key) &&
            set_key(socket, ZMQ_CURVE_SECRETKEY, connection->secret_key));
}

static bool connect_to(void *socket, const char *endpoint)
{
    int result;
    while ((result = zmq_connect(socket, endpoint)) < 0 && errno == EINTR)
        continue;
    return result == 0;
}

static bool watch_zmq_fd(const struct channel *channel, uint32_t events)
{
    return loop_watch(channel->loop, channel->fd, events);
}

cellkeep_status channel_open(struct channel *channel, void *context, struct loop *loop,
                             const struct connection *connection, enum channel_kind kind,
                             const char *identity, cellkeep_error **error)
{
    AUTO_CLOSE int pin = -1;
    if (connection->ipc) {
        TRY(connection_pin_socket(connection, kind, &pin, error));
        if (pin < 0)
            return CELLKEEP_OK;
    }
    AUTO_FREE char *endpoint =
        connection->ipc ? text_format("ipc:///proc/self/fd/%d", pin)
                        : text_format("tcp://%s:%d", connection->address, connection->ports[kind]);
    void *socket = zmq_socket(context, kind == CHANNEL_IOPUB ? ZMQ_SUB : ZMQ_DEALER);
    *channel = (struct channel){socket, loop, socket ? take_descriptor(&pin) : -1,
                                socket ? get_int(socket, ZMQ_FD) : -1, .used = true};
    if (socket && endpoint && configure(socket, kind, identity) &&
        encrypt_with(socket, connection) && connect_to(socket, endpoint) &&
        watch_zmq_fd(channel, EPOLLIN))
        return CELLKEEP_OK;
    cellkeep_status status = fail_errno(error, CELLKEEP_UNAVAILABLE,
                                        "cannot connect to the kernel at %s", connection->address);
    channel_close(channel);
    return status;
}

void channel_close(struct channel *channel)
{
    if (!channel->socket)
        return;
    watch_zmq_fd(channel, 0);
    zmq_close(TAKE(channel->socket));
    close_descriptor(&channel->pin);
}

/* ZMQ_FD only signals change, and asking for the events rearms it. */
static int current_events(struct channel *channel)
{
    if (!channel->socket)
        return 0;
    if (loop_take_ready(channel->loop, channel->fd) || channel->used)
        channel->events = get_int(channel->socket, ZMQ_EVENTS);
    channel->used = false;
    return channel->events;
}

/* A message found here will not be signalled, and needs a round. */
static int check_events(struct channel *channel)
{
    int events = current_events(channel);
    if (events & ZMQ_POLLIN)
        loop_again(channel->loop);
    return events;
}

bool channel_is_connected(struct channel *channel)
{
    return check_events(channel) & ZMQ_POLLOUT;
}

bool channel_send(struct channel *channel, const struct frame *frames, size_t count)
{
    size_t sent = 0;
    while (channel->socket && sent < count) {
        int flags = ZMQ_DONTWAIT | (sent + 1 < count ? ZMQ_SNDMORE : 0);
        if (zmq_send(channel->socket, frames[sent].data, frames[sent].size, flags) >= 0)
            sent++;
        else if (errno != EINTR)
            break;
    }
    channel->used = true;
    check_events(channel);
    return sent == count;
}

static bool is_delimiter(zmq_msg_t *part)
{
    return zmq_msg_size(part) == strlen(WIRE_DELIMITER) &&
           memcmp(zmq_msg_data(part), WIRE_DELIMITER, strlen(WIRE_DELIMITER)) == 0;
}

static void delivery_add(struct delivery *delivery, zmq_msg_t *part)
{
    zmq_msg_t *own = &delivery->parts[delivery->count];
    zmq_msg_init(own);
    zmq_msg_move(own, part);
    delivery->frames[delivery->count++] = (struct frame){zmq_msg_data(own), zmq_msg_size(own)};
}

/* The last delimiter counts. A kernel that is interrupted as it sends leaves the start of one
 * message in front of the next. */
bool channel_receive(struct channel *channel, struct delivery *delivery)
{
    if (!(current_events(channel) & ZMQ_POLLIN))
        return false;
    channel->used = true;
    bool delimited = false;
    for (bool more = true; more;) {
        zmq_msg_t part;
        zmq_msg_init(&part);
        int received;
        while ((received = zmq_msg_recv(&part, channel->socket, ZMQ_DONTWAIT)) < 0 &&
               errno == EINTR)
            continue;
        more = received >= 0 && zmq_msg_more(&part);
        if (is_delimiter(&part)) {
            delivery_clear(delivery);
            delimited = true;
        } else if (delimited && delivery->count < FRAME_COUNT) {
            delivery_add(delivery, &part);
        }
        zmq_msg_close(&part);
    }
    return true;
}

void delivery_clear(struct delivery *delivery)
{
    while (delivery->count)
        zmq_msg_close(&delivery->parts[--delivery->count]);
}
