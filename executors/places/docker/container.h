/* Making and starting a container, from the first ping on. It blocks. */
#pragma once

#include "executors/places/docker/settings.h"
#include "executors/places/host_supervisor.h"

struct container {
    struct engine engine;
    struct settings settings;
    /* Removes the container at the end. */
    const struct host_supervisor *host_supervisor;
    /* A container of this executor's that was lost, to be removed first; or NULL. */
    const char *predecessor;
    /* Set while an image is pulled or built. */
    atomic_bool fetching;

    char *id;
    int stream;
};

cellkeep_status container_start(struct container *container, cellkeep_error **error);
