/* Runs blocks in a Jupyter kernel: one of its own, a fork of another, or one that it attaches to.
 */
#pragma once

#include "executors/runners/runner.h"

/* NULL when out of memory. */
struct runner *kernel_runner_new(struct runner_context context);
