/* The caller's own programs, closed in by bubblewrap. */
#pragma once

#include "executors/places/internal.h"

extern const struct place_kind sandbox_place;
