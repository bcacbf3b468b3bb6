/* Waiting for the end of an operation, for the blocking calls. */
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
                !executor->operation.type)
                return event;
            if (executor->handler && event->type != CELLKEEP_EVENT_DONE)
                executor->handler(event, executor->handler_data);
            else if (event->type == CELLKEEP_EVENT_TOOL_CALL)
                cellkeep_executor_refuse_call(executor, event->call_id, "nobody answers calls",
                                              NULL);
            cellkeep_event_free(event);
        }
        if (!executor->operation.type)
            return NULL;
        poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN, 0}, 1, -1);
        cellkeep_executor_dispatch(executor);
    }
}

cellkeep_event *operation_complete(cellkeep_executor *executor, cellkeep_status *status,
                                   cellkeep_error **error)
{
    AUTO(cellkeep_event) *done = *status == CELLKEEP_OK ? cellkeep_executor_wait(executor) : NULL;
    if (done && done->error)
        *status = fail_with(error, &done->error);
    return *status == CELLKEEP_OK ? TAKE(done) : NULL;
}

cellkeep_status operation_await(cellkeep_executor *executor, cellkeep_status begun,
                                cellkeep_error **error)
{
    cellkeep_event_free(operation_complete(executor, &begun, error));
    return begun;
}

char *operation_await_text(cellkeep_executor *executor, cellkeep_status begun,
                           cellkeep_error **error)
{
    AUTO(cellkeep_event) *done = operation_complete(executor, &begun, error);
    return done ? TAKE(done->text) : NULL;
}
