/* Saving and resuming. A thread works on the file (saving/), and the variables pass between it and
 * kernel/injected/_cellkeep_saving unread. */
#include "executors/core/injected_call.h"
#include "executors/core/operations/shared.h"
#include "executors/model/options.h"
#include "executors/saving/report.h"
#include "executors/saving/secrets.h"
#include "support/files.h"
#include "support/json.h"
#include "support/task.h"
#include "support/text.h"

#include <poll.h>
#include <time.h>

#define MOST_BLOCKS 1000000000

struct saving {
    bool is_resume;
    bool with_work_dir;
    enum {
        STAGE_WAITING,
        STAGE_OPENING,
        /* The files that a resume has unpacked go to the place. */
        STAGE_COPYING,
        STAGE_VARIABLES,
        STAGE_COMMITTING,
    } stage;
    struct saved_file file;

    /* The step on the thread, and how it has ended. */
    struct task task;
    saved_file_step *step;
    cellkeep_status status;
    cellkeep_error *error;

    /* For the variables. */
    int64_t deadline;
    enum readiness kernel;
    json_t *answer;
    bool has_socket;
};

void saving_free(void *state)
{
    struct saving *saving = state;
    if (!saving)
        return;
    saving->file.is_stopped = true;
    while (!task_has_ended(&saving->task))
        poll(NULL, 0, 1);
    saved_file_free(&saving->file);
    cellkeep_error_free(saving->error);
    json_decref(saving->answer);
    free(saving);
}
DEFINE_CLEANUP(saving)

static struct saving *saving_new(const char *path, cellkeep_error **error)
{
    if (!path || !*path) {
        fail(error, CELLKEEP_INVALID, "name the file of the saved session");
        return NULL;
    }
    AUTO(saving) *saving = calloc(1, sizeof *saving);
    if (saving) {
        saved_file_init(&saving->file);
        saving->file.path = path_absolute(path);
    }
    if (!saving || !saving->file.path) {
        fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot use %s", path);
        return NULL;
    }
    return TAKE(saving);
}

static void run_step(void *data)
{
    struct saving *saving = data;
    saving->status = saving->step(&saving->file, &saving->error);
    /* A kernel that waits on it must hear of the end. */
    close_descriptor(&saving->file.socket);
}

static enum readiness begin_step(cellkeep_executor *executor, saved_file_step *step)
{
    struct saving *saving = executor->operation.state;
    saving->step = step;
    if (task_try_start(&saving->task, &executor->loop, run_step, saving))
        return NOT_YET;
    saving->status = fail_errno(&saving->error, CELLKEEP_UNAVAILABLE, "cannot start a thread");
    close_descriptor(&saving->file.socket);
    loop_again(&executor->loop);
    return NOT_YET;
}

/* The file's error comes first, since it is what makes the kernel fail. */
static enum readiness await_step(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    cellkeep_error **error = &executor->operation.done->error;
    if (now || operation_is_cancelled(executor))
        saving->file.is_stopped = true;
    while (now && !task_has_ended(&saving->task))
        poll(NULL, 0, 1);
    if (!task_has_ended(&saving->task))
        return NOT_YET;
    if (saving->error) {
        cellkeep_error_free(TAKE(*error));
        fail_with(error, &saving->error);
    } else if (saving->status != CELLKEEP_OK && !*error) {
        fail(error, CELLKEEP_CANCELLED, "the %s was cancelled",
             saving->is_resume ? "resume" : "save");
    }
    return *error ? FAILED : READY;
}

static enum readiness open_file(cellkeep_executor *executor)
{
    struct saving *saving = executor->operation.state;
    struct saved_file *file = &saving->file;
    saving->stage = STAGE_OPENING;
    file->work_dir = saving->with_work_dir ? strdup(cellkeep_executor_work_dir(executor)) : NULL;
    file->header = json_pack("{ss sI sI}", "cellkeep", cellkeep_version(), "saved_at",
                             (json_int_t)time(NULL), "blocks", (json_int_t)executor->blocks);
    file->secrets = (saving->is_resume ? secrets_for_resume : secrets_of)(executor->options);
    if (!file->header || !file->secrets || (saving->with_work_dir && !file->work_dir)) {
        fail_memory(&executor->operation.done->error);
        return FAILED;
    }
    return begin_step(executor, saving->is_resume ? saved_file_open : saved_file_begin);
}

static void call_kernel(cellkeep_executor *executor)
{
    struct saving *saving = executor->operation.state;
    double timeout = cellkeep_options_number(executor->options, CELLKEEP_OPTION_TIMEOUT);
    json_t *arguments = json_pack("{sO ss sf}", "secrets", saving->file.secrets, "work_dir",
                                  place_folder(executor->place, WORK_FOLDER), "timeout", timeout);
    json_object_set_new(arguments, "id", json_string(saved_file_id(&saving->file)));
    saving->stage = STAGE_VARIABLES;
    saving->deadline = clock_after(timeout);
    if (saving->is_resume)
        injected_call_begin(executor, "_cellkeep_saving.resume", "resume", arguments, timeout);
    else
        injected_call_begin(executor, "_cellkeep_saving.save", "save", arguments, timeout);
}

static enum readiness await_variables(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct saving *saving = operation->state;
    struct saved_file *file = &saving->file;
    if (saving->kernel == NOT_YET)
        saving->kernel = injected_call_await(executor, now, &saving->answer);
    if (!saving->has_socket && (file->socket = injected_call_take_socket(executor)) >= 0) {
        saving->has_socket = true;
        begin_step(executor,
                   saving->is_resume ? saved_file_send_variables : saved_file_receive_variables);
    }
    if (loop_due(&executor->loop, saving->deadline) || operation_is_cancelled(executor)) {
        file->is_stopped = true;
        saving->deadline = NEVER;
    }
    enum readiness readiness = saving->kernel == NOT_YET ? NOT_YET : await_step(executor, now);
    json_int_t sent = json_integer_value(json_object_get(saving->answer, "size"));
    if (readiness != READY || saving->is_resume || (uint64_t)sent == file->variables_size)
        return readiness;
    fail(&operation->done->error, CELLKEEP_UNAVAILABLE,
         "cannot save to %s: not all of the variables came from the kernel", file->path);
    return FAILED;
}

static enum readiness conclude(cellkeep_executor *executor)
{
    struct saving *saving = executor->operation.state;
    const struct saved_file *file = &saving->file;
    cellkeep_event *done = executor->operation.done;
    bool was_lost = executor->runner->before.state == CELLKEEP_STATE_LOST;
    json_auto_t *report = saving->is_resume ? report_of_resume(file, saving->answer)
                                            : report_of_save(file, saving->answer, was_lost);
    if (saving->is_resume) {
        json_int_t blocks = json_integer_value(json_object_get(file->header, "blocks"));
        if (blocks > (json_int_t)executor->blocks && blocks < MOST_BLOCKS)
            executor->blocks = (size_t)blocks;
        json_decref(executor->resumed);
        executor->resumed = json_copy(report);
        executor->has_told_of_resume = false;
        json_object_set_new(report, "record",
                            file->record ? json_from_bytes(file->record, strlen(file->record))
                                         : json_null());
    }
    if (!report || !(done->text = json_to_text(report))) {
        fail_memory(&done->error);
        return FAILED;
    }
    done->size = strlen(done->text);
    return READY;
}

static enum readiness advance_save(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    enum readiness readiness = READY;
    if (saving->stage != STAGE_VARIABLES && (readiness = await_step(executor, now)) != READY)
        return readiness;
    if (saving->stage == STAGE_COMMITTING)
        return conclude(executor);
    if (saving->stage == STAGE_OPENING && executor->runner->ops->state) {
        if ((readiness = request_prepare(executor, now)) != READY)
            return readiness;
        call_kernel(executor);
    }
    if (saving->stage == STAGE_VARIABLES && (readiness = await_variables(executor, now)) != READY)
        return readiness;
    saving->stage = STAGE_COMMITTING;
    begin_step(executor, saved_file_commit);
    return now ? advance_save(executor, true) : NOT_YET;
}

static enum readiness advance_resume(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct saving *saving = operation->state;
    enum readiness readiness = READY;
    if (saving->stage == STAGE_OPENING) {
        if ((readiness = await_step(executor, now)) != READY)
            return readiness;
        saving->stage = STAGE_COPYING;
        operation->preparation.copy_in = COPY_TO_DO;
        preparation_restart_clock(executor);
    }
    if (saving->stage == STAGE_COPYING) {
        if ((readiness = request_prepare(executor, now)) != READY)
            return readiness;
        if (!text_starts(saving->file.member.path, VARIABLES_PREFIX))
            return conclude(executor);
        if (!executor->runner->ops->state || !text_equals(executor->runner->language, "python")) {
            fail(&operation->done->error, CELLKEEP_UNSUPPORTED,
                 "cannot resume %s: its variables need a Python kernel", saving->file.path);
            return FAILED;
        }
        call_kernel(executor);
    }
    return (readiness = await_variables(executor, now)) == READY ? conclude(executor) : readiness;
}

static enum readiness advance(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    if (saving->stage != STAGE_WAITING)
        return (saving->is_resume ? advance_resume : advance_save)(executor, now);
    enum readiness readiness = request_prepare(executor, now);
    return readiness == READY ? open_file(executor) : readiness;
}

static void advance_to_end(cellkeep_executor *executor, bool now)
{
    enum readiness readiness = advance(executor, now);
    if (readiness == FAILED)
        workspace_cancel_transfer(executor->workspace, false);
    if (readiness != NOT_YET)
        operation_finish(executor);
}

enum readiness saving_resume_at_start(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    if (!operation->state) {
        const char *path = cellkeep_options_text(executor->options, CELLKEEP_OPTION_RESUME);
        struct saving *saving = operation->state = saving_new(path, &operation->done->error);
        if (!saving)
            return FAILED;
        saving->is_resume = saving->with_work_dir = true;
    }
    enum readiness readiness = advance(executor, now);
    if (readiness != NOT_YET)
        saving_free(TAKE(operation->state));
    return readiness;
}

void saving_tell_of_resume(cellkeep_executor *executor, struct buffer *note)
{
    if (executor->resumed && !executor->has_told_of_resume)
        buffer_printf(note, " Before this block: %s", json_text_or(executor->resumed, "note", ""));
    executor->has_told_of_resume = true;
}

static const struct operation_type saving_type = {advance_to_end, saving_free};

cellkeep_status cellkeep_executor_begin_save(cellkeep_executor *executor, const char *path,
                                             bool with_work_dir, const char *record,
                                             size_t max_size, cellkeep_error **error)
{
    if (executor->runner->ops->state)
        TRY(injected_call_check(executor, "saved sessions", error));
    AUTO(saving) *saving = saving_new(path, error);
    if (!saving)
        return CELLKEEP_INVALID;
    if (record && !(saving->file.record = strdup(record)))
        return fail_memory(error);
    saving->with_work_dir =
        with_work_dir || cellkeep_options_place_is(executor->options, CELLKEEP_PLACE_TEMPORARY);
    saving->file.max_size = max_size;
    TRY(operation_open(executor, &saving_type, TAKE(saving), error));
    return operation_launch(executor);
}

cellkeep_status cellkeep_executor_begin_resume(cellkeep_executor *executor, const char *path,
                                               cellkeep_error **error)
{
    AUTO(saving) *saving = saving_new(path, error);
    if (!saving)
        return CELLKEEP_INVALID;
    saving->is_resume = saving->with_work_dir = true;
    TRY(operation_open(executor, &saving_type, TAKE(saving), error));
    return operation_launch(executor);
}

char *cellkeep_executor_save(cellkeep_executor *executor, const char *path, bool with_work_dir,
                             const char *record, size_t max_size, cellkeep_error **error)
{
    cellkeep_status begun =
        cellkeep_executor_begin_save(executor, path, with_work_dir, record, max_size, error);
    return operation_await_text(executor, begun, error);
}

char *cellkeep_executor_resume(cellkeep_executor *executor, const char *path,
                               cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_resume(executor, path, error);
    return operation_await_text(executor, begun, error);
}
