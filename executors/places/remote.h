/* A place's hold on the link to a remote supervisor. */
#pragma once

#include "executors/places/carrier.h"

struct place;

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
cellkeep_status place_open_link(struct place *place, struct remote_link *link,
                                cellkeep_error **error);
/* Opens a fork's stream over its source's link, to whoever connects to `far_path`. */
cellkeep_status remote_open_fork(struct place *place, const struct place *source,
                                 const char *far_path, cellkeep_error **error);
/* Before a place is opened anew. Its forks go with the old link. */
void remote_cut(struct place *place);
/* The link closes once its last user has let go. */
void remote_let_go(struct place *place);
/* Call in each round after that. True once there is nothing to wait for, or past the deadline. */
bool remote_await(struct place *place, int64_t deadline);
/* How long the far end may be silent. */
int64_t remote_patience(const cellkeep_options *options);
