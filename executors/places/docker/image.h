/* Getting an image: it is there already, or is pulled, or is one of cellkeep's and is built. */
#pragma once

#include "executors/places/docker/engine.h"

/* Pinned, since the day that a new Python comes out it has few wheels and no tests with us. */
#define BASE_IMAGE "python:3.14-slim"
#define KERNEL_IMAGE "cellkeep-data"

cellkeep_status image_check_name(const char *image, cellkeep_error **error);
/* Sets `config` to the image's Config, or leaves it NULL if the engine does not have the image. */
cellkeep_status image_inspect(struct engine *engine, const char *image, json_t **config,
                              cellkeep_error **error);
cellkeep_status image_fetch(struct engine *engine, const char *image, cellkeep_error **error);
