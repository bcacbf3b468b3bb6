/* The stop ladder: interrupt, wait, kill, and at last stop waiting. */
#pragma once

#include "executors/runners/runner.h"

struct ladder {
    /* Timeout or cancelled once the climb has begun; ok before. */
    cellkeep_outcome verdict;
    size_t rung;
    int64_t due;
    int64_t grace;
    /* By when the whole block, with its sweep, must be over; NEVER before the climb. */
    int64_t last_moment;
};

void ladder_begin(struct ladder *ladder, double timeout, double grace);
/* While the runner is busy. */
void ladder_advance(struct ladder *ladder, struct runner *runner, bool cancelled);
/* Goes straight to the top. */
void ladder_jump(struct ladder *ladder, struct runner *runner);
bool ladder_has_killed(const struct ladder *ladder);
