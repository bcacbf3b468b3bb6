/* Queries. They have a block's deadline and stop ladder. */
#include "executors/core/executor.h"

#include <string.h>

cellkeep_status cellkeep_executor_begin_query(cellkeep_executor *executor, cellkeep_query query,
                                              const char *text, size_t cursor,
                                              cellkeep_error **error)
{
    if (!executor->runner->ops->state)
        return fail(error, CELLKEEP_UNSUPPORTED, "a command executor has no kernel to ask");
    CLEANUP(query_clear) struct query made = {0};
    if (executor->started)
        TRY(query_make(&made, query, text, cursor, executor_has_checkpoints(executor), error));
    TRY(executor_begin(executor, OPERATION_QUERY, error));
    executor->operation.query = made;
    made = (struct query){0};
    return executor_launch(executor);
}

enum readiness query_prepare(cellkeep_executor *executor, bool now)
{
    if (!now && !executor_is_cancelled(executor))
        return lifecycle_prepare(executor);
    fail(&executor->operation.done->error, CELLKEEP_CANCELLED, "the request was cancelled");
    return FAILED;
}

void query_explain_silence(cellkeep_executor *executor)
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

enum readiness query_kernel(cellkeep_executor *executor, bool now, char **answer)
{
    struct operation *operation = &executor->operation;
    struct runner *runner = executor->runner;
    if (operation->step == OPERATION_WAITING) {
        enum readiness readiness = query_prepare(executor, now);
        if (readiness != READY)
            return readiness;
        executor_hand_over(executor, runner,
                           cellkeep_options_number(executor->options, CELLKEEP_OPTION_TIMEOUT));
        runner->ops->state->request(runner, operation->query.type,
                                    json_incref(operation->query.content));
    }
    if (!executor_await_runner(executor, now))
        return NOT_YET;

    operation->step = OPERATION_CLOSING;
    place_renew_mark(executor->place);
    json_t *reply = runner->ops->state->answer(runner);
    /* An order that was carried out stays so, even if a cancel came just too late. */
    bool stopped = operation->ladder.verdict != CELLKEEP_OUTCOME_OK;
    if (reply)
        *answer = query_answer(&operation->query, reply, stopped ? NULL : &operation->done->error);
    if (!*answer && !operation->done->error)
        query_explain_silence(executor);
    /* A rollback gives the kernel a known state again. */
    if (*answer && strcmp(operation->query.type, "cellkeep_rollback_request") == 0) {
        ending_clear(&runner->before);
        *runner->protection.gap = '\0';
    }
    return *answer ? READY : FAILED;
}

void query_advance(cellkeep_executor *executor, bool now)
{
    cellkeep_event *done = executor->operation.done;
    if (executor->operation.step != OPERATION_CLOSING &&
        query_kernel(executor, now, &done->text) == NOT_YET)
        return;
    if (!undo_conclude_query(executor, now))
        return;
    done->size = done->text ? strlen(done->text) : 0;
    executor_finish(executor);
}
