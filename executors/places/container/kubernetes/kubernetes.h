#pragma once

#include "executors/places/internal.h"

extern const struct place_kind kubernetes_place;
