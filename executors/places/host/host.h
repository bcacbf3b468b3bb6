#pragma once

#include "executors/places/internal.h"

/* This machine. Code runs under the supervisor that every place has here. */
extern const struct place_kind host_place;
