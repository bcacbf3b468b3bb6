#pragma once

#include "executors/runners/runner.h"

/* Runs each block as a file, by its interpreter. Beside a kernel it takes shell blocks alone, and
 * keeps their files out of the work directory. NULL when out of memory. */
struct runner *command_runner_new(struct runner_context context, bool beside_kernel);
