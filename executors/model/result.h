#pragma once

#include "cellkeep.h"

#include <jansson.h>
#include <stdint.h>

/* The fields of a result in their order, each with its value for a block that did nothing. */
json_t *result_fields_new(size_t index, const char *language);
/* Takes over the fields. NULL when out of memory. */
cellkeep_result *result_new(json_t *fields);
/* A time in nanoseconds, as a result gives it. */
json_t *result_milliseconds(int64_t duration);
