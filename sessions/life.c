#include "sessions/life.h"

_Static_assert(LIFE_FORKING == 0, "an event that a row leaves out must change nothing");

// clang-format off
static const struct life_state states[] = {
    [LIFE_FORKING] = {"starting", .awaits_fork = true, .next = {
        [ON_STARTED] = LIFE_RUNNING,
        [ON_LEFT_UNFORKED] = LIFE_UNSTARTED,
        [ON_TOLD_TO_END] = LIFE_ENDING_FORKING}},
    [LIFE_UNSTARTED] = {"starting", .next = {
        [ON_STARTED] = LIFE_RUNNING,
        [ON_TOLD_TO_END] = LIFE_ENDING_UNSTARTED}},
    [LIFE_RUNNING] = {.is_started = true, .next = {
        [ON_SAVED_IDLE] = LIFE_FALLING_ASLEEP,
        [ON_EXECUTOR_STOPPED] = LIFE_UNSTARTED,
        [ON_TOLD_TO_END] = LIFE_ENDING_RUNNING}},
    [LIFE_FALLING_ASLEEP] = {.is_started = true, .is_in_store = true, .next = {
        [ON_EXECUTOR_STOPPED] = LIFE_ASLEEP,
        [ON_TOLD_TO_END] = LIFE_ENDING_FALLING_ASLEEP}},
    [LIFE_ASLEEP] = {"saved", .is_in_store = true, .next = {
        [ON_STARTED] = LIFE_RUNNING,
        [ON_TOLD_TO_END] = LIFE_ENDING_ASLEEP}},

    [LIFE_ENDING_FORKING] = {"stopping", .awaits_fork = true, .is_ending = true, .next = {
        [ON_STARTED] = LIFE_ENDING_RUNNING,
        [ON_LEFT_UNFORKED] = LIFE_ENDING_UNSTARTED}},
    [LIFE_ENDING_UNSTARTED] = {"stopping", .is_ending = true, .next = {
        [ON_STARTED] = LIFE_ENDING_RUNNING}},
    [LIFE_ENDING_RUNNING] = {"stopping", .is_started = true, .is_ending = true, .next = {
        [ON_SAVED_IDLE] = LIFE_ENDING_FALLING_ASLEEP,
        [ON_EXECUTOR_STOPPED] = LIFE_ENDING_UNSTARTED}},
    [LIFE_ENDING_FALLING_ASLEEP] = {"stopping", .is_started = true, .is_in_store = true,
                                    .is_ending = true, .next = {
        [ON_EXECUTOR_STOPPED] = LIFE_ENDING_ASLEEP}},
    [LIFE_ENDING_ASLEEP] = {"stopping", .is_in_store = true, .is_ending = true, .next = {
        [ON_STARTED] = LIFE_ENDING_RUNNING}},
};
// clang-format on

const struct life_state *life_state(enum life life)
{
    return &states[life];
}

enum life life_after(enum life life, enum life_event event)
{
    enum life next = states[life].next[event];
    return next == LIFE_FORKING ? life : next;
}
