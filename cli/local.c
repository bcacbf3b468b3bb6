/* A runner with an executor in this process. */
#include "cli/prompt.h"
#include "cli/runner.h"
#include "cli/signals.h"
#include "support/error.h"
#include "support/handles.h"
#include "support/json.h"

#include <string.h>

struct local {
    struct runner base;
    cellkeep_executor *executor;
};

static cellkeep_executor *executor_of(struct runner *runner)
{
    return ((struct local *)runner)->executor;
}

static void on_event(cellkeep_event *event, void *data)
{
    struct runner *runner = data;
    cellkeep_event_type type = cellkeep_event_get_type(event);
    size_t size;
    const char *text = cellkeep_event_text(event, &size);
    if (type == CELLKEEP_EVENT_INPUT) {
        AUTO_FREE char *line = prompt_ask(runner->view, cellkeep_event_json(event), -1);
        if (!signals_stopping())
            cellkeep_executor_send_input(executor_of(runner), line, NULL);
    } else {
        view_event(runner->view, type, text, size,
                   runner->view->live ? cellkeep_event_json(event) : NULL);
    }
}

/* Waits for the operation that has just begun. NULL if it failed. */
static cellkeep_event *finish(struct runner *runner, cellkeep_error **error)
{
    /* A signal that came just before the operation began had nothing to cancel. */
    if (signals_stopping())
        cellkeep_executor_cancel(executor_of(runner));
    AUTO(cellkeep_event) *done = cellkeep_executor_wait(executor_of(runner));
    if (!done)
        return fail_memory(error), NULL;
    const cellkeep_error *cause = cellkeep_event_error(done);
    if (cause)
        return fail(error, cellkeep_error_status(cause), "%s", cellkeep_error_message(cause)), NULL;
    return TAKE(done);
}

static bool can_run(struct runner *runner, const char *language)
{
    return cellkeep_executor_can_run(executor_of(runner), language);
}

static cellkeep_result *execute(struct runner *runner, const cellkeep_block *block,
                                cellkeep_error **error)
{
    if (cellkeep_executor_begin_execute(executor_of(runner), block, error))
        return NULL;
    AUTO(cellkeep_event) *done = finish(runner, error);
    return done ? cellkeep_event_take_result(done) : NULL;
}

static json_t *query(struct runner *runner, cellkeep_query kind, const char *text, size_t cursor,
                     cellkeep_error **error)
{
    if (cellkeep_executor_begin_query(executor_of(runner), kind, text, cursor, error))
        return NULL;
    AUTO(cellkeep_event) *done = finish(runner, error);
    size_t size;
    const char *answer = done ? cellkeep_event_text(done, &size) : NULL;
    return answer ? json_read(answer, size, NULL) : NULL;
}

static void close_local(struct runner *runner)
{
    signals_watch(NULL);
    cellkeep_executor_free(executor_of(runner));
}

struct runner *runner_start(const cellkeep_options *options, struct view *view,
                            cellkeep_error **error)
{
    struct local *local = malloc(sizeof *local);
    if (!local)
        return fail_memory(error), NULL;
    *local = (struct local){{view, NULL, can_run, execute, query, close_local},
                            cellkeep_executor_new(options, error)};
    AUTO(runner) *runner = &local->base;
    if (!local->executor)
        return NULL;
    cellkeep_executor_set_handler(local->executor, on_event, runner);
    signals_watch(local->executor);
    if (cellkeep_executor_begin_start(local->executor, error))
        return NULL;
    AUTO(cellkeep_event) *done = finish(runner, error);
    if (!done)
        return NULL;
    AUTO_FREE char *description = cellkeep_executor_describe(local->executor);
    runner->description = description ? json_read(description, strlen(description), NULL) : NULL;
    return TAKE(runner);
}
