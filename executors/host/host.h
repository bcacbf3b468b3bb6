#pragma once

#include "executors/place.h"

/* This machine: the keeper's own supervisor runs the code. */
extern const struct place_ops host_place;
