#pragma once

#include "executors/places/container/docker/engine.h"

/* The X-Registry-Auth header for pulling `image`, from DOCKER_AUTH_CONFIG or else from what
 * `docker login` stored: in config.json, or with a credential helper. Leaves `header` NULL if there
 * is nothing for that registry. */
cellkeep_status credentials_header(struct engine *engine, const char *image, char **header,
                                   cellkeep_error **error);
