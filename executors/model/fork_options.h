#pragma once

#include "cellkeep.h"

struct cellkeep_fork_options {
    bool is_isolated;
    bool has_step, has_seed;
    size_t step;
    size_t seed;
};
