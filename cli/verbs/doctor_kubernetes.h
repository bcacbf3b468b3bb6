/* `cellkeep doctor --kubernetes`. */
#pragma once

#include "cli/arguments.h"

bool doctor_is_for_kubernetes(const struct arguments *arguments);
/* Returns the exit code. */
int doctor_kubernetes(const struct arguments *arguments);
