/* The environment that code gets in a sandbox. */
#pragma once

#include "executors/places/sandbox/layout.h"

/* A new object: the host's, less what would lead nowhere there. What --env names stays as it is. */
json_t *variables_for_sandbox(const cellkeep_options *options, struct layout *layout);
