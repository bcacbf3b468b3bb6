/* A driver with an executor in this process. */
#include "cli/drivers/driver.h"
#include "cli/report.h"
#include "sessions/work_dir.h"
#include "support/error.h"
#include "support/handles.h"
#include "support/json.h"

#include <fcntl.h>

struct local {
    struct driver base;
    cellkeep_executor *executor;
    /* The work directory if it is temporary, or -1. */
    int temporary_folder;
};

static cellkeep_executor *executor_of(struct driver *driver)
{
    return ((struct local *)driver)->executor;
}

/* Waits for the operation that has just begun, and returns its DONE. NULL if it failed. */
static cellkeep_event *finish(struct driver *driver, cellkeep_error **error)
{
    cellkeep_executor *executor = executor_of(driver);
    for (;;) {
        AUTO(cellkeep_event) *event = cellkeep_executor_next_event(executor);
        if (!event) {
            driver_wait(driver, cellkeep_executor_fd(executor));
            cellkeep_executor_dispatch(executor);
            continue;
        }
        cellkeep_event_type type = cellkeep_event_get_type(event);
        size_t size;
        const char *text = cellkeep_event_text(event, &size);
        bool needs_json = driver->view->live || type == CELLKEEP_EVENT_INPUT;
        driver_see(driver, type, text, size, needs_json ? cellkeep_event_json(event) : NULL);
        const cellkeep_error *cause = cellkeep_event_error(event);
        if (cause)
            return fail(error, cellkeep_error_status(cause), "%s", cellkeep_error_message(cause)),
                   NULL;
        if (type == CELLKEEP_EVENT_DONE)
            return TAKE(event);
    }
}

static bool can_run(struct driver *driver, const char *language)
{
    return cellkeep_executor_can_run(executor_of(driver), language);
}

static cellkeep_result *execute(struct driver *driver, const cellkeep_block *block,
                                cellkeep_error **error)
{
    if (cellkeep_executor_begin_execute(executor_of(driver), block, error))
        return NULL;
    AUTO(cellkeep_event) *done = finish(driver, error);
    return done ? cellkeep_event_take_result(done) : NULL;
}

static json_t *query(struct driver *driver, cellkeep_query question, const char *text,
                     size_t cursor, cellkeep_error **error)
{
    if (cellkeep_executor_begin_query(executor_of(driver), question, text, cursor, error))
        return NULL;
    AUTO(cellkeep_event) *done = finish(driver, error);
    size_t size;
    const char *reply = done ? cellkeep_event_text(done, &size) : NULL;
    return reply ? json_read(reply, size, NULL) : NULL;
}

static void cancel(struct driver *driver)
{
    cellkeep_executor_cancel(executor_of(driver));
}

static void answer(struct driver *driver, const char *line)
{
    cellkeep_executor_send_input(executor_of(driver), line, NULL);
}

static void stop(struct driver *driver)
{
    AUTO_CLOSE int folder = ((struct local *)driver)->temporary_folder;
    AUTO_BUFFER message = BUFFER(MIB);
    if (folder >= 0)
        work_dir_tell_discarded(&message, folder);
    if (message.size)
        report_notice("%s", message.data);
    cellkeep_executor_free(executor_of(driver));
}

struct driver *driver_start(const cellkeep_options *options, struct view *view,
                            cellkeep_error **error)
{
    static const struct driver_kind kind = {can_run, execute, query, cancel, answer, stop};
    struct local *local = malloc(sizeof *local);
    if (!local)
        return fail_memory(error), NULL;
    *local = (struct local){{&kind, view}, cellkeep_executor_new(options, error), -1};
    AUTO(driver) *driver = &local->base;
    if (!local->executor || cellkeep_executor_begin_start(local->executor, error))
        return NULL;
    AUTO(cellkeep_event) *done = finish(driver, error);
    if (!done)
        return NULL;
    driver->owes_warning = work_dir_is_temporary(options);
    if (driver->owes_warning)
        local->temporary_folder =
            open(cellkeep_executor_work_dir(local->executor), O_PATH | O_DIRECTORY | O_CLOEXEC);
    driver->description = cellkeep_executor_describe(local->executor);
    return driver->description ? TAKE(driver) : (fail_memory(error), NULL);
}
