/* A driver with an executor in this process. */
#include "cli/drivers/driver.h"
#include "cli/report.h"
#include "sessions/record_export.h"
#include "sessions/work_dir.h"
#include "support/error.h"
#include "support/handles.h"
#include "support/json.h"

#include <fcntl.h>
#include <string.h>

struct local {
    struct driver base;
    cellkeep_executor *executor;
    /* The work directory if it is temporary, or -1. */
    int temporary_folder;
    /* Borrowed. */
    const cellkeep_options *options;
    struct record record;
};

static const struct record_settings record_settings = {
    .max_results = 64 * MIB,
    .max_code = 64 * MIB,
    .on_result_left_out = "That output is left out: a session's record holds 64 MiB.",
    .on_full = "The session went on, but its record is full at 64 MiB of code.",
};

/* NULL if it keeps none. */
static struct record *record_of(struct driver *driver)
{
    struct local *local = (struct local *)driver;
    const char *preload = cellkeep_options_text(local->options, CELLKEEP_OPTION_PRELOAD);
    if (driver->keeps_record && preload && *preload && !local->record.size)
        record_add_preload(&local->record, preload);
    return driver->keeps_record ? &local->record : NULL;
}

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
    cellkeep_result *result = done ? cellkeep_event_take_result(done) : NULL;
    AUTO_FREE char *json = result && record_of(driver) ? cellkeep_result_to_json(result) : NULL;
    if (json)
        record_add_block(record_of(driver), block, json, strlen(json));
    return result;
}

static json_t *query(struct driver *driver, cellkeep_query question, const char *text,
                     size_t cursor, cellkeep_error **error)
{
    if (cellkeep_executor_begin_query(executor_of(driver), question, text, cursor, error))
        return NULL;
    AUTO(cellkeep_event) *done = finish(driver, error);
    if (done && record_of(driver))
        record_add_query(record_of(driver), question, text, cursor);
    size_t size;
    const char *reply = done ? cellkeep_event_text(done, &size) : NULL;
    return reply ? json_read(reply, size, NULL) : NULL;
}

static json_t *export(struct driver *driver, const char *path, bool clean, bool verify,
                      cellkeep_error **error)
{
    cellkeep_executor *executor = executor_of(driver);
    if (cellkeep_notebook_check_name(path, cellkeep_executor_language(executor), error))
        return NULL;
    AUTO(cellkeep_notebook) *notebook = record_to_notebook(
        record_of(driver), executor, ((struct local *)driver)->options, clean || verify, error);
    if (!notebook)
        return NULL;
    AUTO(cellkeep_event) *done = NULL;
    if ((clean || verify) && (cellkeep_executor_begin_report(executor, notebook, verify, error) ||
                              !(done = finish(driver, error))))
        return NULL;
    AUTO_FREE char *answer = record_finish_export(
        record_of(driver), notebook, done ? cellkeep_event_text(done, NULL) : "", path, error);
    return answer ? json_read(answer, strlen(answer), NULL) : NULL;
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
    record_free(&((struct local *)driver)->record);
}

struct driver *driver_start(const cellkeep_options *options, struct view *view,
                            cellkeep_error **error)
{
    static const struct driver_kind kind = {can_run, execute, query, cancel, answer, stop, export};
    struct local *local = malloc(sizeof *local);
    if (!local)
        return fail_memory(error), NULL;
    *local = (struct local){{&kind, view}, cellkeep_executor_new(options, error), -1, options};
    record_init(&local->record, &record_settings);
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
