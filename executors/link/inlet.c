#include "executors/link/inlet.h"

#include "executors/link/link.h"
#include "support/text.h"

#include <fcntl.h>

static bool take_short_cut(struct inlet *inlet, struct link *link, const char *name,
                           struct packet request)
{
    AUTO_FREE char *path = text_format("%s/%s", link->outer[RUN_FOLDER], name);
    if (!path || !listener_open(&inlet->listener, NULL, path))
        return false;
    link_share_file(link, path);
    if (request.value) {
        request.channel = stream_new_channel(&link->stream);
        stream_send(&link->stream, request);
    }
    return true;
}

static bool use_link(struct inlet *inlet, struct carrier *carrier, struct packet request)
{
    if (request.value)
        request.size = 0;
    if (pipe2(inlet->pipe, O_CLOEXEC | O_NONBLOCK) < 0 ||
        !(inlet->channel = carrier_listen(carrier, request, inlet->pipe[1])))
        return false;
    inlet->carrier = carrier;
    return true;
}

cellkeep_status inlet_open(struct inlet *inlet, struct link *link, const char *name, int port,
                           cellkeep_error **error)
{
    *inlet = INLET_CLOSED;
    AUTO_FREE char *far_path = text_format("%s/%s", link->inner[RUN_FOLDER], name);
    if (!far_path)
        return fail_memory(error);
    struct packet request = {REQUEST_LISTEN, 0, port, (uint32_t)strlen(far_path) + 1, far_path};
    if (link->remote.carrier ? use_link(inlet, link->remote.carrier, request)
                             : take_short_cut(inlet, link, name, request))
        return CELLKEEP_OK;
    cellkeep_status status =
        fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot listen at %s", far_path);
    inlet_close(inlet);
    return status;
}

int inlet_fd(const struct inlet *inlet)
{
    return inlet->carrier ? inlet->pipe[0] : inlet->listener.fd;
}

int inlet_accept(struct inlet *inlet)
{
    if (!inlet->carrier)
        return listener_accept(&inlet->listener);
    int fd;
    return read(inlet->pipe[0], &fd, sizeof fd) == sizeof fd ? fd : -1;
}

void inlet_close(struct inlet *inlet)
{
    listener_close(&inlet->listener);
    if (inlet->carrier)
        carrier_stop_listening(inlet->carrier, inlet->channel);
    for (int fd; inlet->carrier && (fd = inlet_accept(inlet)) >= 0;)
        close(fd);
    close_descriptor(&inlet->pipe[0]);
    close_descriptor(&inlet->pipe[1]);
    *inlet = INLET_CLOSED;
}
