/* Ending a container on an engine that the supervisor on the host cannot reach. */
#pragma once

#include "executors/places/container/docker/dial.h"

struct removal {
    /* Empty if there is nothing to end. */
    char path[160];
    char method[8];
    /* A container that was being made may appear for this long. */
    int32_t creation_ms;
};

/* True once the engine has done it, or has refused. `patience` is for the whole. */
bool removal_perform(const struct removal *removal, struct dial *dial, int64_t patience);
