#pragma once

#include "cellkeep.h"

#include <jansson.h>

/* The variables that code may see, as an object: the caller's harmless ones, and those asked for.
 */
json_t *environment_for_code(const cellkeep_options *options);
/* All of the caller's, likewise. */
json_t *environment_of_caller(void);
/* Adds a NAME=VALUE to such an object. */
void environment_put(json_t *env, const char *entry);
