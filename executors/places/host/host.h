#pragma once

#include "executors/places/place.h"

/* This machine: the keeper's own supervisor runs the code. */
extern const struct place_ops host_place;
