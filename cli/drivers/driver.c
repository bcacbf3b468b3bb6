#include "cli/drivers/driver.h"

#include "cli/report.h"
#include "cli/signals.h"
#include "sessions/work_dir.h"
#include "support/error.h"
#include "support/text.h"
#include "support/waiting.h"

struct driver *driver_open(const struct arguments *arguments, struct view *view,
                           enum joining joining, cellkeep_error **error)
{
    const char *session = arguments_value(arguments, "session");
    if (!session)
        return driver_start(arguments->options, view, error);
    for (size_t i = 0; i < arguments->count; i++)
        if (arguments->items[i].is_executor_flag &&
            !text_among(arguments->items[i].name, "timeout atomic allow-input"))
            return fail(error, CELLKEEP_INVALID,
                        "--%s does not go with --session; give it to 'cellkeep session start'",
                        arguments->items[i].name),
                   NULL;
    return driver_join(session, arguments->options, view, joining, error);
}

void driver_free(struct driver *driver)
{
    if (!driver)
        return;
    driver->kind->close(driver);
    free(driver->description);
    json_decref(driver->written);
    free(driver);
}

void driver_note_files(struct driver *driver, const cellkeep_result *result)
{
    if (!driver->owes_warning)
        return;
    if (!driver->written)
        driver->written = json_object();
    const char *path;
    for (size_t i = 0; (path = cellkeep_result_deleted_file(result, i)); i++)
        json_object_del(driver->written, path);
    for (size_t i = 0; (path = cellkeep_result_changed_file(result, i)); i++)
        json_object_set_new(driver->written, path, json_null());
}

void driver_warn_of_files(struct driver *driver)
{
    if (!driver->owes_warning || !json_object_size(driver->written))
        return;
    driver->owes_warning = false;
    AUTO_BUFFER remedy = BUFFER(KIB);
    if (driver->session)
        buffer_printf(&remedy, "'cellkeep session get %s PATH' copies one out, and ",
                      driver->session);
    report_notice("the work directory is temporary, so its files go when the session ends; %sat "
                  "the start, " KEEPS_FILES,
                  buffer_text(&remedy));
}

static void read_answer(struct driver *driver)
{
    AUTO_FREE char *line = NULL;
    if (!prompt_read(&driver->prompt, &line))
        return;
    prompt_end(&driver->prompt, driver->view, line);
    driver->kind->answer(driver, line);
}

void driver_wait(struct driver *driver, int fd)
{
    if (signals_stopping() && !driver->cancelled) {
        driver->cancelled = true;
        prompt_end(&driver->prompt, driver->view, false);
        driver->kind->cancel(driver);
    }
    struct pollfd sources[] = {{fd, POLLIN},
                               {driver->prompt.is_open ? STDIN_FILENO : -1, POLLIN},
                               {driver->cancelled ? -1 : signals_fd(), POLLIN}};
    poll_until(sources, COUNT(sources), driver->alarm.ring ? driver->alarm.at : NEVER);
    if (sources[1].revents)
        read_answer(driver);
    if (driver->alarm.ring && clock_now() >= driver->alarm.at)
        TAKE(driver->alarm.ring)(driver->alarm.data);
}

void driver_see(struct driver *driver, cellkeep_event_type type, const char *text, size_t size,
                const char *json)
{
    if (type != CELLKEEP_EVENT_PROGRESS)
        view_erase_meter(driver->view);
    if (type == CELLKEEP_EVENT_DONE || type == CELLKEEP_EVENT_INPUT)
        prompt_end(&driver->prompt, driver->view, false);
    if (type == CELLKEEP_EVENT_DONE)
        driver->cancelled = false;
    else if (type != CELLKEEP_EVENT_INPUT)
        view_event(driver->view, type, text, size, json);
    else if (!driver->cancelled)
        prompt_begin(&driver->prompt, driver->view, json);
}
