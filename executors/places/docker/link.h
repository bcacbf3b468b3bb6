/* A started container's attachment as a link, for one that shares nothing with this machine. */
#pragma once

#include "executors/places/docker/container.h"
#include "executors/places/remote_link.h"

/* Takes the container's connections and its guard. NULL, taking nothing, when out of memory. */
struct remote_link *link_new(struct container *container);
