/* A process that ends a remote container should this one die. A running container ends by itself,
 * but not one that is yet to start, or is paused. Its program is guard_main.c. */
#pragma once

#include "executors/places/container/docker/removal.h"

struct guard {
    /* 0 if none runs. */
    pid_t pid;
    int orders;
    struct removal removal;
};

/* What the guard reads. The latest counts. */
struct guard_order {
    struct endpoint endpoint;
    struct removal removal;
};

/* Starts the guard if need be, and tells it `guard->removal`. */
cellkeep_status guard_tell(struct guard *guard, const struct endpoint *endpoint,
                           cellkeep_error **error);
/* Ends the container through `dial`, and then the guard. If the engine does not answer and the
 * container would not end by itself, the guard goes on trying alone. Blocks for some seconds. */
void guard_finish(struct guard *guard, struct dial *dial, bool ends_by_itself);
