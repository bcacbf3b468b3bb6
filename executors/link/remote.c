#include "executors/link/link.h"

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

cellkeep_status remote_open(struct link *link, struct remote_link *far, cellkeep_error **error)
{
    struct remote *remote = &link->remote;
    remote_cut(link);
    if (!(remote->carrier = carrier_new(far, remote_patience(link->options), &remote->socket)))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot take up the link to the %s",
                          link->traits.started_thing);
    link->traits.network_margin = NETWORK_MARGIN;
    link->traits.shares_folders = false;
    stream_open(&link->stream, remote->socket);
    return CELLKEEP_OK;
}

cellkeep_status remote_open_fork(struct link *link, const struct link *source, const char *far_path,
                                 cellkeep_error **error)
{
    int socket = carrier_add_fork(source->remote.carrier, far_path);
    if (socket < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a stream for the fork");
    link->remote = (struct remote){source->remote.carrier, socket, .is_fork = true};
    stream_open(&link->stream, socket);
    return CELLKEEP_OK;
}

void remote_cut(struct link *link)
{
    if (!link->remote.carrier || link->remote.is_fork)
        return;
    carrier_cut(link->remote.carrier);
    remote_let_go(link);
}

void remote_let_go(struct link *link)
{
    struct remote *remote = &link->remote;
    if (!remote->carrier)
        return;
    stream_close(&link->stream);
    shutdown(remote->socket, SHUT_RDWR);
    close_descriptor(&remote->socket);
    if (carrier_release(remote->carrier)) {
        carrier_free(remote->closing);
        remote->closing = TAKE(remote->carrier);
    } else {
        carrier_free(TAKE(remote->carrier));
    }
}

bool remote_await(struct link *link, int64_t deadline)
{
    struct remote *remote = &link->remote;
    if (remote->closing && carrier_await(remote->closing, link->loop, deadline))
        carrier_free(TAKE(remote->closing));
    return !remote->closing;
}
