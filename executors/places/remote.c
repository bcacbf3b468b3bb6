#include "executors/places/internal.h"

#include <sys/socket.h>

/* For one exchange with the far end, beyond what the same takes on this machine. */
#define NETWORK_MARGIN SECOND
#define LONGEST_PATIENCE (7 * 24 * 3600)

int64_t remote_patience(const cellkeep_options *options)
{
    double seconds = cellkeep_options_number(options, CELLKEEP_OPTION_LINK_TIMEOUT);
    if (seconds <= 0 || seconds > LONGEST_PATIENCE)
        seconds = LONGEST_PATIENCE;
    return (int64_t)(seconds * (double)SECOND);
}

cellkeep_status place_open_link(struct place *place, struct remote_link *link,
                                cellkeep_error **error)
{
    struct remote *remote = &place->remote;
    remote_cut(place);
    if (!(remote->carrier = carrier_new(link, remote_patience(place->options), &remote->socket)))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot take up the link to the %s",
                          place->kind->started_thing);
    place->traits.network_margin = NETWORK_MARGIN;
    place->shares_folders = false;
    stream_open(&place->stream, remote->socket);
    return CELLKEEP_OK;
}

cellkeep_status remote_open_fork(struct place *place, const struct place *source,
                                 const char *far_path, cellkeep_error **error)
{
    int socket = carrier_add_fork(source->remote.carrier, far_path);
    if (socket < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a stream for the fork");
    place->remote = (struct remote){source->remote.carrier, socket, .is_fork = true};
    stream_open(&place->stream, socket);
    return CELLKEEP_OK;
}

void remote_cut(struct place *place)
{
    if (!place->remote.carrier || place->remote.is_fork)
        return;
    carrier_cut(place->remote.carrier);
    remote_let_go(place);
}

void remote_let_go(struct place *place)
{
    struct remote *remote = &place->remote;
    if (!remote->carrier)
        return;
    stream_close(&place->stream);
    shutdown(remote->socket, SHUT_RDWR);
    close_descriptor(&remote->socket);
    if (carrier_release(remote->carrier)) {
        carrier_free(remote->closing);
        remote->closing = TAKE(remote->carrier);
    } else {
        carrier_free(TAKE(remote->carrier));
    }
}

bool remote_await(struct place *place, int64_t deadline)
{
    struct remote *remote = &place->remote;
    if (remote->closing && carrier_await(remote->closing, place->loop, deadline))
        carrier_free(TAKE(remote->closing));
    return !remote->closing;
}
