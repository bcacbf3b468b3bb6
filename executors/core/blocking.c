/* The blocking calls: each begins an operation and waits for its end. */
#include "executors/core/executor.h"

#include "support/handles.h"

#include <poll.h>
#include <string.h>

void cellkeep_executor_set_handler(cellkeep_executor *executor, cellkeep_event_handler handler,
                                   void *data)
{
    executor->handler = handler;
    executor->handler_data = data;
}

cellkeep_event *cellkeep_executor_wait(cellkeep_executor *executor)
{
    for (;;) {
        for (cellkeep_event *event; (event = cellkeep_executor_next_event(executor));) {
            /* A DONE with anything after it is an earlier operation's, which nobody took. */
            if (event->type == CELLKEEP_EVENT_DONE && !executor->events.first &&
                executor->operation.kind == OPERATION_NONE)
                return event;
            if (executor->handler && event->type != CELLKEEP_EVENT_DONE)
                executor->handler(event, executor->handler_data);
            else if (event->type == CELLKEEP_EVENT_TOOL_CALL)
                cellkeep_executor_refuse_call(executor, event->call_id, "nobody answers calls",
                                              NULL);
            cellkeep_event_free(event);
        }
        if (executor->operation.kind == OPERATION_NONE)
            return NULL;
        poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN, 0}, 1, -1);
        cellkeep_executor_dispatch(executor);
    }
}

/* Returns the DONE of an operation that began and succeeded. */
static cellkeep_event *complete(cellkeep_executor *executor, cellkeep_status *status,
                                cellkeep_error **error)
{
    AUTO(cellkeep_event) *done = *status == CELLKEEP_OK ? cellkeep_executor_wait(executor) : NULL;
    if (done && done->error)
        *status = fail_with(error, &done->error);
    return *status == CELLKEEP_OK ? TAKE(done) : NULL;
}

cellkeep_status cellkeep_executor_start(cellkeep_executor *executor, cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_start(executor, error);
    cellkeep_event_free(complete(executor, &status, error));
    return status;
}

cellkeep_status cellkeep_executor_restart(cellkeep_executor *executor, cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_restart(executor, error);
    cellkeep_event_free(complete(executor, &status, error));
    return status;
}

void cellkeep_executor_stop(cellkeep_executor *executor)
{
    cellkeep_status status = cellkeep_executor_begin_stop(executor, NULL);
    cellkeep_event_free(complete(executor, &status, NULL));
}

cellkeep_result *cellkeep_executor_execute(cellkeep_executor *executor, const cellkeep_block *block,
                                           cellkeep_error **error)
{
    cellkeep_result *result;
    cellkeep_executor_execute_all(executor, &block, 1, false, &result, error);
    return result;
}

cellkeep_result *cellkeep_executor_run(cellkeep_executor *executor, const char *code,
                                       cellkeep_error **error)
{
    AUTO(cellkeep_block) *block = cellkeep_block_new(NULL, code, strlen(code), error);
    return block ? cellkeep_executor_execute(executor, block, error) : NULL;
}

cellkeep_status cellkeep_executor_execute_all(cellkeep_executor *executor,
                                              const cellkeep_block *const *blocks, size_t count,
                                              bool keep_going, cellkeep_result **results,
                                              cellkeep_error **error)
{
    unsigned cancels = executor->cancels;
    for (size_t i = 0; i < count; i++)
        results[i] = NULL;
    for (size_t i = 0; i < count; i++) {
        cellkeep_status status = cellkeep_executor_begin_execute(executor, blocks[i], error);
        /* A cancel that falls between two blocks is still meant for the list. */
        if (status == CELLKEEP_OK && executor->cancels != cancels)
            cellkeep_executor_cancel(executor);
        AUTO(cellkeep_event) *done = complete(executor, &status, error);
        if (!done)
            return status;
        results[i] = cellkeep_event_take_result(done);
        if (executor->cancels != cancels ||
            (!keep_going && cellkeep_result_outcome(results[i]) != CELLKEEP_OUTCOME_OK))
            break;
    }
    return CELLKEEP_OK;
}

char *cellkeep_executor_query(cellkeep_executor *executor, cellkeep_query query, const char *text,
                              size_t cursor, cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_query(executor, query, text, cursor, error);
    AUTO(cellkeep_event) *done = complete(executor, &status, error);
    return done ? TAKE(done->text) : NULL;
}

cellkeep_executor *cellkeep_executor_fork(cellkeep_executor *executor, cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_fork(executor, error);
    AUTO(cellkeep_event) *done = complete(executor, &status, error);
    return done ? cellkeep_event_take_executor(done) : NULL;
}

cellkeep_status cellkeep_executor_put_file(cellkeep_executor *executor, const char *local_path,
                                           const char *path, cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_put_file(executor, local_path, path, error);
    cellkeep_event_free(complete(executor, &status, error));
    return status;
}

cellkeep_status cellkeep_executor_get_file(cellkeep_executor *executor, const char *path,
                                           const char *local_path, cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_get_file(executor, path, local_path, error);
    cellkeep_event_free(complete(executor, &status, error));
    return status;
}

char *cellkeep_executor_list_files(cellkeep_executor *executor, const char *path,
                                   cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_list_files(executor, path, error);
    AUTO(cellkeep_event) *done = complete(executor, &status, error);
    return done ? TAKE(done->text) : NULL;
}

cellkeep_status cellkeep_executor_set_value(cellkeep_executor *executor, const char *name,
                                            const char *value, size_t size, cellkeep_error **error)
{
    cellkeep_status status =
        cellkeep_executor_begin_set_value(executor, name, &value, &size, 1, -1, error);
    cellkeep_event_free(complete(executor, &status, error));
    return status;
}

char *cellkeep_executor_get_value(cellkeep_executor *executor, const char *expression, size_t *size,
                                  cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_get_value(executor, expression, -1, error);
    AUTO(cellkeep_event) *done = complete(executor, &status, error);
    if (size)
        *size = done ? done->size : 0;
    return done ? TAKE(done->text) : NULL;
}

char *cellkeep_executor_save(cellkeep_executor *executor, const char *path, bool with_work_dir,
                             const char *record, size_t max_size, cellkeep_error **error)
{
    cellkeep_status status =
        cellkeep_executor_begin_save(executor, path, with_work_dir, record, max_size, error);
    AUTO(cellkeep_event) *done = complete(executor, &status, error);
    return done ? TAKE(done->text) : NULL;
}

char *cellkeep_executor_resume(cellkeep_executor *executor, const char *path,
                               cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_resume(executor, path, error);
    AUTO(cellkeep_event) *done = complete(executor, &status, error);
    return done ? TAKE(done->text) : NULL;
}
