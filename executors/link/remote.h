/* A place's hold on the link to a remote supervisor. */
#pragma once

#include "executors/link/carrier.h"

struct link;

struct remote {
    /* NULL where the stream needs none. */
    struct carrier *carrier;
    /* The place's end of its stream, while there is a carrier. */
    int socket;
    bool is_fork;
    /* One that it was the last to use, which a stop waits for. */
    struct carrier *closing;
};

/* For a kind of place, in place of stream_open. It takes over the link, whatever happens. Files
 * and the kernel's sockets then go over the stream. */
cellkeep_status remote_open(struct link *link, struct remote_link *far, cellkeep_error **error);
/* Opens a fork's stream over its source's link, to whoever connects to `far_path`. */
cellkeep_status remote_open_fork(struct link *link, const struct link *source, const char *far_path,
                                 cellkeep_error **error);
/* Before a place is opened anew. Its forks go with the old link. */
void remote_cut(struct link *link);
/* The link closes once its last user has let go. */
void remote_let_go(struct link *link);
/* Call in each round after that. True once there is nothing to wait for, or past the deadline. */
bool remote_await(struct link *link, int64_t deadline);
/* How long the far end may be silent. */
int64_t remote_patience(const cellkeep_options *options);
