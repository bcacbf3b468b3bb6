/* Making and starting a container, from the first ping on. It blocks. */
#pragma once

#include "executors/link/host_supervisor.h"
#include "executors/places/container/docker/attachment.h"
#include "executors/places/container/docker/guard.h"
#include "executors/places/container/docker/settings.h"

struct container {
    struct engine engine;
    struct settings settings;
    /* One of the two removes the container at the end: the first, if it can reach the engine. */
    const struct host_supervisor *host_supervisor;
    struct guard guard;
    /* A container of this executor's that was lost, to be removed first; or NULL. */
    const char *predecessor;
    /* Set while an image is pulled or built. */
    atomic_bool fetching;

    char *id;
    struct attachment attachment;
};

/* On success the supervisor's greeting is the next to be read. `settings.shares_folders` says
 * whether to try sharing, and afterwards whether it works. */
cellkeep_status container_start(struct container *container, cellkeep_error **error);
/* Ends one that will not be used after all. */
void container_discard(struct container *container);
