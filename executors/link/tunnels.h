/* Sockets in this process's private folder, each of which leads over the stream to one in a place.
 */
#pragma once

#include "executors/link/stream.h"

struct tunnels {
    struct stream *stream;
    struct entrance *entrances;
    struct tunnel *open;
};

/* Listens at `path`. Each connection is carried to `far_path`, or with NULL to the loopback port
 * there. False, with errno, on failure. */
bool tunnels_listen(struct tunnels *tunnels, struct stream *stream, const char *path,
                    const char *far_path, int far_port);
/* False if the packet breaks the rules. */
bool tunnels_take(struct tunnels *tunnels, const struct packet *packet);
void tunnels_advance(struct tunnels *tunnels);
void tunnels_close(struct tunnels *tunnels);
