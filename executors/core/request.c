#include "executors/core/executor.h"
#include "executors/runners/kernel/query.h"

enum readiness request_prepare(cellkeep_executor *executor, bool now)
{
    if (!now && !operation_is_cancelled(executor))
        return preparation_advance(executor);
    fail(&executor->operation.done->error, CELLKEEP_CANCELLED, "the request was cancelled");
    return FAILED;
}

void request_explain_silence(cellkeep_executor *executor)
{
    struct operation *operation = &executor->operation;
    struct runner *runner = executor->runner;
    cellkeep_outcome verdict = operation->ladder.verdict;
    fail(&operation->done->error,
         verdict == CELLKEEP_OUTCOME_CANCELLED ? CELLKEEP_CANCELLED : CELLKEEP_UNAVAILABLE,
         "the request %s; the state is %s",
         verdict == CELLKEEP_OUTCOME_CANCELLED ? "was cancelled"
         : verdict == CELLKEEP_OUTCOME_TIMEOUT ? "timed out"
                                               : "got no answer from the kernel",
         cellkeep_state_name(runner->ending.state));
    /* The next block's result must tell it too. */
    if (runner->ending.outcome == CELLKEEP_OUTCOME_DIED &&
        runner->before.state != CELLKEEP_STATE_LOST) {
        ending_clear(&runner->before);
        runner->before = runner->ending;
        runner->ending = (struct ending){0};
    }
}

void request_explain_refused_step(cellkeep_executor *executor, size_t step)
{
    cellkeep_error **error = &executor->operation.done->error;
    if (cellkeep_error_status(*error) != CELLKEEP_INVALID || steps_is_held(executor, step))
        return;
    cellkeep_error_free(TAKE(*error));
    steps_check_held(executor, step, error);
}

enum readiness request_advance(cellkeep_executor *executor, const struct query *query, bool now,
                               char **answer)
{
    struct operation *operation = &executor->operation;
    struct runner *runner = executor->runner;
    if (operation->step == OPERATION_WAITING) {
        enum readiness readiness = request_prepare(executor, now);
        if (readiness != READY)
            return readiness;
        operation_hand_over(executor, runner,
                            cellkeep_options_number(executor->options, CELLKEEP_OPTION_TIMEOUT));
        runner->ops->state->request(runner, query->type, json_incref(query->content));
    }
    if (!operation_await_runner(executor, now))
        return NOT_YET;

    operation->step = OPERATION_CLOSING;
    place_renew_mark(executor->place);
    json_t *reply = runner->ops->state->answer(runner);
    /* An order that was carried out stays so, even if a cancel came just too late. */
    bool stopped = operation->ladder.verdict != CELLKEEP_OUTCOME_OK;
    if (reply)
        *answer = query_answer(query, reply, stopped ? NULL : &operation->done->error);
    if (!*answer && !operation->done->error)
        request_explain_silence(executor);
    return *answer ? READY : FAILED;
}
