#include "executors/link/tunnels.h"

#include "executors/link/listener.h"
#include "stream/relay.h"

#include <string.h>

struct entrance {
    struct entrance *next;
    struct listener listener;
    int far_port;
    /* Empty for a port. */
    char far_path[];
};

struct tunnel {
    struct tunnel *next;
    struct relay relay;
    uint32_t watched;
};

bool tunnels_listen(struct tunnels *tunnels, struct stream *stream, const char *path,
                    const char *far_path, int far_port)
{
    size_t size = far_path ? strlen(far_path) : 0;
    AUTO_FREE struct entrance *entrance = calloc(1, sizeof *entrance + size + 1);
    if (!entrance || !listener_open(&entrance->listener, stream->loop, path))
        return false;
    memcpy(entrance->far_path, far_path ? far_path : "", size);
    entrance->far_port = far_port;
    entrance->next = tunnels->entrances;
    tunnels->entrances = TAKE(entrance);
    tunnels->stream = stream;
    return true;
}

bool tunnels_take(struct tunnels *tunnels, const struct packet *packet)
{
    if (packet->type == REPORT_FILE || packet->type == REPORT_CHANGES)
        return false;
    struct tunnel *tunnel = tunnels->open;
    while (tunnel && tunnel->relay.channel != packet->channel)
        tunnel = tunnel->next;
    /* Packets for one that has closed may still have been on their way. */
    return !tunnel || relay_take(&tunnel->relay, packet);
}

static void admit(struct tunnels *tunnels, struct entrance *entrance)
{
    AUTO_CLOSE int fd = listener_accept(&entrance->listener);
    struct tunnel *tunnel = fd < 0 ? NULL : malloc(sizeof *tunnel);
    if (!tunnel)
        return;
    uint32_t channel = stream_new_channel(tunnels->stream);
    *tunnel = (struct tunnel){tunnels->open, relay_new(channel, take_descriptor(&fd))};
    tunnels->open = tunnel;
    size_t size = *entrance->far_path ? strlen(entrance->far_path) + 1 : 0;
    stream_send(tunnels->stream, (struct packet){REQUEST_CONNECT, channel, entrance->far_port,
                                                 (uint32_t)size, entrance->far_path});
}

static bool watch(struct loop *loop, struct tunnel *tunnel, uint32_t events)
{
    bool is_set = events == tunnel->watched || loop_watch(loop, tunnel->relay.fd, events);
    tunnel->watched = events;
    return is_set;
}

static void drop(struct stream *stream, struct tunnel **at)
{
    AUTO_FREE struct tunnel *tunnel = *at;
    *at = tunnel->next;
    watch(stream->loop, tunnel, 0);
    relay_close(&tunnel->relay, &stream->outgoing);
}

void tunnels_advance(struct tunnels *tunnels)
{
    struct stream *stream = tunnels->stream;
    if (!stream)
        return;
    if (!stream_is_open(stream)) {
        tunnels_close(tunnels);
        return;
    }
    for (struct entrance *entrance = tunnels->entrances; entrance; entrance = entrance->next)
        if (loop_take_ready(stream->loop, entrance->listener.fd))
            admit(tunnels, entrance);
    for (struct tunnel **at = &tunnels->open; *at;) {
        struct relay *relay = &(*at)->relay;
        if (relay_advance(relay, loop_take_ready(stream->loop, relay->fd), &stream->outgoing) &&
            watch(stream->loop, *at, relay_events(relay)))
            at = &(*at)->next;
        else
            drop(stream, at);
    }
    stream_flush(stream);
}

void tunnels_close(struct tunnels *tunnels)
{
    while (tunnels->entrances) {
        AUTO_FREE struct entrance *entrance = tunnels->entrances;
        tunnels->entrances = entrance->next;
        listener_close(&entrance->listener);
    }
    while (tunnels->open)
        drop(tunnels->stream, &tunnels->open);
    if (tunnels->stream)
        stream_flush(TAKE(tunnels->stream));
}
