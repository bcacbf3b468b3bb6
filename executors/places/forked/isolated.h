#pragma once

#include "executors/places/internal.h"

/* For an isolated fork of a session on the host, once it has been stopped. */
extern const struct place_kind isolated_host_place;
