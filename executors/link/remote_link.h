/* The way to a supervisor across a network: TLS, ssh, a WebSocket. A kind of place embeds one in a
 * struct of its own and gives it to remote_open. From then on only the carrier's thread
 * (carrier.h) calls it. */
#pragma once

#include <sys/types.h>

struct remote_link {
    /* The descriptor to wait on. */
    int fd;
    /* Both are as for a socket that does not block, with the stream's own bytes: any framing is
     * the link's business. `receive` is called until it fails with EAGAIN. `send` is also called
     * with no bytes, and then fails with EAGAIN as long as it holds some that have not gone out. */
    ssize_t (*send)(struct remote_link *link, const char *data, size_t size);
    ssize_t (*receive)(struct remote_link *link, char *data, size_t size);
    /* Called once the link has broken, or the place and all its forks have let go of it. It
     * removes what was made at the far end, and frees the link. It may block for some seconds. */
    void (*close)(struct remote_link *link);
};
