#include "executors/places/container/docker/engine_link.h"

#include <errno.h>
#include <string.h>

struct link {
    struct remote_link base;
    struct attachment attachment;
    struct buffer complaints;
    /* The connection that made the container stays, so that its removal needs no handshake. */
    struct dial *dial;
    struct guard guard;
    /* TLS needs a send that it could not finish to be repeated exactly. */
    size_t held_size, held_sent;
    char held[64 * KIB];
};

static bool flush(struct link *link)
{
    while (link->held_sent < link->held_size) {
        ssize_t sent = attachment_send(&link->attachment, link->held + link->held_sent,
                                       link->held_size - link->held_sent);
        if (sent < 0)
            return false;
        link->held_sent += (size_t)sent;
    }
    return true;
}

static ssize_t link_send(struct remote_link *base, const char *data, size_t size)
{
    struct link *link = (struct link *)base;
    if (!flush(link))
        return -1;
    link->held_sent = 0;
    link->held_size = size < sizeof link->held ? size : sizeof link->held;
    memcpy(link->held, data, link->held_size);
    return flush(link) || errno == EAGAIN ? (ssize_t)link->held_size : -1;
}

static ssize_t link_receive(struct remote_link *base, char *data, size_t size)
{
    struct link *link = (struct link *)base;
    size_t kept = 0;
    ssize_t got = 0;
    /* TLS gives one record at a time. An end or an error shows again at the next call. */
    while (kept < size &&
           (got = attachment_receive(&link->attachment, data + kept, size - kept)) > 0)
        kept += multiplex_unwrap(&link->attachment.multiplex, data + kept, (size_t)got);
    return kept ? (ssize_t)kept : got;
}

static void link_close(struct remote_link *base)
{
    AUTO_FREE struct link *link = (struct link *)base;
    /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
    shutdown(link->attachment.fd, SHUT_RDWR);
    attachment_close(&link->attachment);
    guard_finish(&link->guard, link->dial, true);
    dial_free(link->dial);
    buffer_free(&link->complaints);
}

struct remote_link *engine_link_new(struct container *container)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    link->base =
        (struct remote_link){container->attachment.fd, link_send, link_receive, link_close};
    link->attachment = container->attachment;
    link->complaints = BUFFER(KIB);
    link->attachment.multiplex.complaints = &link->complaints;
    link->dial = TAKE(container->engine.dial);
    link->guard = container->guard;
    container->attachment.dial = NULL;
    container->guard.pid = 0;
    return &link->base;
}
