#include "tests/soak/drive.h"

#include "tests/harness/random.h"
#include "tests/soak/jumps.h"

#include <poll.h>

struct soak soak;

double random_seconds(double most)
{
    return most * (double)random_below(1000000) / 1000000;
}

static cellkeep_event *take_done(void)
{
    cellkeep_event *event;
    while ((event = cellkeep_executor_next_event(soak.executor)) &&
           cellkeep_event_get_type(event) != CELLKEEP_EVENT_DONE)
        cellkeep_event_free(event);
    return event;
}

/* NULL if `until` comes first. */
static cellkeep_event *await_done(int64_t until)
{
    struct pollfd watched = {cellkeep_executor_fd(soak.executor), POLLIN};
    cellkeep_event *done = NULL;
    for (int64_t left; !done && (left = until - clock_now()) > 0; done = take_done())
        if (ppoll(&watched, 1, &(struct timespec){left / SECOND, left % SECOND}, NULL) > 0)
            cellkeep_executor_dispatch(soak.executor);
    return keep_event(done);
}

static void count_ending(const char *status, const char *state)
{
    const char *key = format("%s %s", status, state);
    json_object_set_new(soak.endings, key,
                        json_integer(json_integer_value(json_object_get(soak.endings, key)) + 1));
}

const cellkeep_result *drive(struct plan plan)
{
    const char *body = plan.body ? plan.body : "";
    cellkeep_block *block = plan.shell ? new_block("sh", model_shell(&soak.model, body))
                                       : new_block(NULL, model_python(&soak.model, body));
    double timeout = plan.timeout ? plan.timeout : PATIENCE;
    assert_succeeds(cellkeep_block_set_timeout, block, timeout);
    cellkeep_block_set_atomic(block, plan.atomic);
    assert_succeeds(cellkeep_executor_begin_execute, soak.executor, block);
    soak.blocks++;

    cellkeep_event *done = await_done(clock_now() + (int64_t)(plan.delay * SECOND));
    int64_t fault_began = clock_now();
    if (plan.fault)
        plan.fault();
    /* Deadlines are enforced only while the caller dispatches. */
    double away = seconds_since(fault_began);
    REQUIRE(done || (done = await_done(clock_after(2 * PATIENCE))), "the block hangs");

    const cellkeep_error *error = cellkeep_event_error(done);
    if (error) {
        REQUIRE(plan.may_fail, "the block did not run: %s", cellkeep_error_message(error));
        count_ending("refused", "for lack of a resource");
        return NULL;
    }
    const cellkeep_result *result = keep_result(cellkeep_event_take_result(done));
    double took = cellkeep_result_duration_ms(result) / 1000;
    REQUIRE(took < timeout + SOAK_GRACE + 0.5 + away + slack(), "a timeout of %g s took %g s",
            timeout, took);
    model_check(&soak.model, result);
    jumps_note_step(result);
    soak.faults += plan.fault || cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK;
    count_ending(cellkeep_outcome_name(cellkeep_result_outcome(result)),
                 cellkeep_state_name(cellkeep_result_state(result)));
    return result;
}

void settle(void)
{
    /* A process that was killed just now may take one more block with it. */
    if (soak.model.wounded) {
        const cellkeep_result *result = drive((struct plan){"import time; time.sleep(0.05)"});
        REQUIRE(cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_OK ||
                    cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_DIED,
                "the block after a fault gave <%s>", excerpt(output(result)));
    }
    soak.model.wounded = false;
    assert_printed(drive((struct plan){0}), NULL);
}
