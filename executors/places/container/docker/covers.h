/* The mounts with which a container starts, so that the rules hold in a work directory that it
 * shares. Only root, or the owner of a rootless engine, could add them later. */
#pragma once

#include "executors/places/container/docker/settings.h"

/* Appends to the engine's "Mounts". `source` is the work directory as the engine knows it. Blocks.
 */
cellkeep_status covers_add(json_t *mounts, struct settings *settings, const char *source,
                           cellkeep_error **error);
