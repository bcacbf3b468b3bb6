/* Listing the steps. The kernel is asked only which of them it still holds. */
#include "executors/core/operations/shared.h"
#include "executors/runners/kernel/query.h"
#include "support/json.h"

#include <string.h>

static json_t *labels_at(const json_t *checkpoints, json_int_t step)
{
    json_t *labels = json_array();
    for (size_t i = 0; i < json_array_size(checkpoints); i++) {
        const json_t *checkpoint = json_array_get(checkpoints, i);
        const char *label = json_text_or(checkpoint, "label", NULL);
        if (label && json_integer_value(json_object_get(checkpoint, "step")) == step)
            json_array_append_new(labels, json_string(label));
    }
    return labels;
}

/* Takes over `row`. */
static void add_row(json_t *rows, json_t *row, const cellkeep_executor *executor,
                    const json_t *checkpoints)
{
    json_int_t step = json_integer_value(json_object_get(row, "step"));
    json_object_set_new(row, "held", json_boolean(steps_is_held(executor, (size_t)step)));
    json_object_set_new(row, "labels", labels_at(checkpoints, step));
    json_array_append_new(rows, row);
}

static char *make_answer(const cellkeep_executor *executor, const json_t *checkpoints)
{
    const json_t *listed = executor->steps.listed;
    json_t *rows = json_array();
    add_row(rows, steps_row_without_block(0, "start"), executor, checkpoints);
    for (size_t i = 0; i < json_array_size(listed); i++)
        add_row(rows, json_copy(json_array_get(listed, i)), executor, checkpoints);
    json_auto_t *answer =
        json_pack("{sI sI so}", "present", (json_int_t)cellkeep_executor_step(executor), "omitted",
                  (json_int_t)(executor->blocks - json_array_size(listed)), "steps", rows);
    return answer ? json_to_text(answer) : NULL;
}

static void advance(cellkeep_executor *executor, bool now)
{
    cellkeep_event *done = executor->operation.done;
    const struct query *query = executor->operation.state;
    AUTO_FREE char *reply = NULL;
    if (query && request_advance(executor, query, now, &reply) == NOT_YET)
        return;
    json_auto_t *answer = reply ? json_read(reply, strlen(reply), NULL) : NULL;
    if (!done->error &&
        !(done->text = make_answer(executor, json_object_get(answer, "checkpoints"))))
        fail_memory(&done->error);
    done->size = done->text ? strlen(done->text) : 0;
    operation_finish(executor);
}

static const struct operation_type history_type = {advance, query_free};

cellkeep_status history_begin(cellkeep_executor *executor, cellkeep_error **error)
{
    struct query *query = NULL;
    if (executor->started && executor_has_checkpoints(executor) &&
        !(query = query_new(CELLKEEP_QUERY_HISTORY, NULL, 0, true, error)))
        return CELLKEEP_NO_MEMORY;
    TRY(operation_open(executor, &history_type, query, error));
    executor->operation.preparation.copy_in = COPY_DONE;
    return operation_launch(executor);
}
