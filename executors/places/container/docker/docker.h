#pragma once

#include "executors/places/internal.h"

/* A container, made through the Engine API, with a supervisor inside. */
extern const struct place_kind docker_place;
