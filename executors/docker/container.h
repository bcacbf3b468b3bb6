/* Making and starting a container, from the first ping on. It blocks. */
#pragma once

#include "executors/docker/settings.h"

struct container {
    struct engine engine;
    struct settings settings;
    /* The stream to the supervisor on the host that will remove the container. */
    int keeper;
    /* A container of this executor's that was lost, to be removed first; or NULL. */
    const char *predecessor;
    /* Set while an image is pulled or built. */
    atomic_bool fetching;

    char *id;
    int stream;
};

cellkeep_status container_start(struct container *container, cellkeep_error **error);
