/* A place's part in holding --memory, --disk, and the limits that it shares with others. */
#pragma once

#include "executors/places/limits/account.h"

struct place;
struct place_kind;

struct limits {
    bool has_begun, is_in_block, is_weighing;
    /* The watcher's counts as they were when the block began, and when they were last told. */
    unsigned kills_before[RESOURCE_COUNT], kills_told[RESOURCE_COUNT];
    /* The walk that a block's end or a file waits for; or 0. */
    unsigned awaited_walk;
};

cellkeep_status limits_check(const struct place_kind *kind, const cellkeep_options *options,
                             cellkeep_error **error);
/* Call in each round after the greeting. True once code may run. A failure gives the place up. */
bool limits_open(struct place *place);
bool limits_are_preparing(const struct place *place);
bool limits_have_caught_up(const struct place *place);
/* A fork is under its source's limits, and is told only of what happens from here on. */
void limits_inherit(struct place *place, const struct place *source);
