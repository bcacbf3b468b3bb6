#include "executors/core/ladder.h"

/* The contract allows half a second after the grace period. */
#define WAIT_AFTER_KILL (350 * MILLISECOND)
#define WAIT_FOR_SWEEP (100 * MILLISECOND)

enum {
    RUNG_INTERRUPT,
    RUNG_KILL,
    RUNG_ABANDON
};

void ladder_begin(struct ladder *ladder, double timeout, double grace)
{
    *ladder = (struct ladder){.due = clock_after(timeout),
                              .grace = (int64_t)(grace * (double)SECOND),
                              .last_moment = NEVER};
}

void ladder_advance(struct ladder *ladder, struct runner *runner, bool cancelled)
{
    int64_t margin = place_traits(runner->place)->network_margin;
    const struct {
        void (*act)(struct runner *runner);
        int64_t then_wait;
    } rungs[] = {
        [RUNG_INTERRUPT] = {runner->ops->interrupt, ladder->grace},
        [RUNG_KILL] = {runner->ops->kill, WAIT_AFTER_KILL + margin},
        [RUNG_ABANDON] = {runner->ops->abandon, WAIT_FOR_SWEEP + margin},
    };
    struct loop *loop = runner->loop;
    bool starts = ladder->rung == RUNG_INTERRUPT;
    int64_t due = starts && ladder->due != NEVER ? ladder->due + runner->waited : ladder->due;
    if (runner->excused_until > due) {
        if (!starts) {
            ladder->last_moment += runner->excused_until - due;
            ladder->due = runner->excused_until;
        }
        due = runner->excused_until;
    }
    if (!(starts && cancelled) && !loop_due(loop, due))
        return;
    if (starts)
        ladder->verdict = cancelled ? CELLKEEP_OUTCOME_CANCELLED : CELLKEEP_OUTCOME_TIMEOUT;
    /* Each wait counts from now: a caller that dispatches late must not cost the block its grace.
     */
    ladder->last_moment = ladder->due = clock_now();
    ladder->due += rungs[ladder->rung].then_wait;
    for (size_t later = ladder->rung; later < COUNT(rungs); later++)
        ladder->last_moment += rungs[later].then_wait;
    rungs[ladder->rung++].act(runner);
    loop_again(loop);
}

void ladder_jump(struct ladder *ladder, struct runner *runner)
{
    if (ladder->rung == RUNG_INTERRUPT)
        ladder->verdict = CELLKEEP_OUTCOME_CANCELLED;
    ladder->rung = RUNG_ABANDON + 1;
    ladder->last_moment = 0;
    runner->ops->abandon(runner);
}

bool ladder_has_killed(const struct ladder *ladder)
{
    return ladder->rung > RUNG_KILL;
}
