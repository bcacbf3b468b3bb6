#pragma once

#include "executors/places/place.h"

/* A container, made through the Engine API, with a supervisor inside. */
extern const struct place_ops docker_place;

/* Refuses container options that cannot be right, without asking the engine. */
cellkeep_status docker_check_options(const cellkeep_options *options, cellkeep_error **error);
