/* Every executor option as a flag. One that takes no value also accepts "=off". */
#pragma once

#include "cli/arguments.h"

struct flag_group {
    const char *title;
    const struct flag *flags;
};

/* Ends with an empty one. */
extern const struct flag_group executor_flag_groups[];
