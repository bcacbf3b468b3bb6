/* Getting an image: it is there already, or is pulled, or is one of cellkeep's and is built. */
#pragma once

#include "executors/places/container/common/defaults.h"
#include "executors/places/container/docker/engine.h"

#define KERNEL_IMAGE "cellkeep-data"

/* Sets `config` to the image's Config, or leaves it NULL if the engine does not have the image. */
cellkeep_status image_inspect(struct engine *engine, const char *image, json_t **config,
                              cellkeep_error **error);
cellkeep_status image_fetch(struct engine *engine, const char *image, cellkeep_error **error);
