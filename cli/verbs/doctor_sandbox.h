/* The sandbox's line in `cellkeep doctor`. */
#pragma once

#include <jansson.h>

/* Makes one, to see whether that works and which limits it holds. `python` may be NULL. */
json_t *doctor_sandbox(const char *python);
