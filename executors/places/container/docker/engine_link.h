/* A started container's attachment as a link, for one that shares nothing with this machine. */
#pragma once

#include "executors/link/remote_link.h"
#include "executors/places/container/docker/container.h"

/* Takes the container's connections and its guard. NULL, taking nothing, when out of memory. */
struct remote_link *engine_link_new(struct container *container);
