#include "formats/report/report.h"

#include "executors/core/executor.h"
#include "executors/workspace/life.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/task.h"

#include <poll.h>
#include <string.h>

struct reporting {
    struct report report;
    struct task task;
    cellkeep_error *error;
};

cellkeep_status report_check_cancel(const struct report *report, cellkeep_error **error)
{
    if (poll(&(struct pollfd){report->cancel_bell, POLLIN}, 1, 0) > 0)
        return fail(error, CELLKEEP_CANCELLED, "the report was cancelled");
    return CELLKEEP_OK;
}

static cellkeep_status make(struct report *report, cellkeep_error **error)
{
    TRY(report_clean(report, error));
    if (report->work_dir)
        TRY(report_check_inputs(report, error));
    if (report->verifies)
        TRY(report_verify(report, error));
    return report_conclude(report, error);
}

static void work(void *data)
{
    struct reporting *self = data;
    make(&self->report, &self->error);
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct reporting *self = operation->state;
    if (now || operation_is_cancelled(executor))
        bell_ring(self->report.cancel_bell);
    if (operation->step == OPERATION_WAITING) {
        operation->step = OPERATION_RUNNING;
        task_start(&self->task, &executor->loop, work, self);
    }
    /* The replay must be gone before the folder that it is in. */
    while (now && !task_has_ended(&self->task))
        poll(NULL, 0, 1);
    if (!task_has_ended(&self->task))
        return;
    cellkeep_event *done = operation->done;
    done->error = TAKE(self->error);
    if (!done->error && !(done->text = json_to_text(self->report.answer)))
        fail_memory(&done->error);
    done->size = done->text ? strlen(done->text) : 0;
    operation_finish(executor);
}

static void free_reporting(void *state)
{
    AUTO_FREE struct reporting *self = state;
    struct report *report = &self->report;
    free(report->work_dir);
    free(report->inner_work_dir);
    free(report->private_folder);
    free(report->python);
    free(report->image);
    cellkeep_options_free(report->options);
    file_rules_free(&report->rules);
    close_descriptor(&report->cancel_bell);
    json_decref(report->answer);
    json_decref(report->written);
    json_decref(report->created);
    json_decref(report->facts);
}

static const struct operation_type report_type = {advance, free_reporting, .works_unstarted = true,
                                                  .may_resume = true};

static bool copy_text(char **copy, const char *text)
{
    return !text || (*copy = strdup(text));
}

/* The thread never touches the executor, whose rounds go on. */
static bool describe_session(struct report *report, const cellkeep_executor *executor)
{
    const struct place *place = executor->place;
    if (!executor->started)
        return true;
    return copy_text(&report->work_dir, place_folder_for_caller(place, WORK_FOLDER)) &&
           copy_text(&report->inner_work_dir, place_folder(place, WORK_FOLDER)) &&
           copy_text(&report->private_folder, place_private_folder(place)) &&
           copy_text(&report->python, place_python(place)) &&
           copy_text(&report->image, place_image(place)) &&
           (report->options = cellkeep_options_copy(executor->options)) &&
           file_rules_copy(&report->rules, workspace_rules(executor->workspace));
}

cellkeep_status cellkeep_executor_begin_report(cellkeep_executor *executor,
                                               cellkeep_notebook *notebook, bool verify,
                                               cellkeep_error **error)
{
    if (verify && cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_CONNECTION_FILE))
        return fail(
            error, CELLKEEP_UNSUPPORTED,
            "a report cannot be verified in an attached kernel, as no other can be started");
    if (verify && !executor->started)
        return fail(error, CELLKEEP_NOT_STARTED,
                    "a report is verified on the session's files; do it before the stop");
    if (json_object_get(json_object_get(notebook->metadata, "cellkeep"), "report"))
        return fail(error, CELLKEEP_INVALID, "the notebook is a report already");
    struct reporting *self = malloc(sizeof *self);
    if (!self)
        return fail_memory(error);
    *self = (struct reporting){{notebook, verify, .cancel_bell = bell_new()}};
    if (self->report.cancel_bell < 0 || !describe_session(&self->report, executor)) {
        free_reporting(self);
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot begin the report");
    }
    TRY(operation_open(executor, &report_type, self, error));
    if (executor->started)
        notebook_follow_step(notebook, cellkeep_executor_step(executor));
    return operation_launch(executor);
}

char *cellkeep_executor_report(cellkeep_executor *executor, cellkeep_notebook *notebook,
                               bool verify, cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_report(executor, notebook, verify, error);
    return operation_await_text(executor, begun, error);
}
