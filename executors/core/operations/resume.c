#include "executors/core/operations/shared.h"
#include "executors/core/operations/stages.h"
#include "executors/saving/secrets.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#define MOST_BLOCKS 1000000000

static struct saved_file *file_of(const cellkeep_executor *executor)
{
    return &((struct saving *)executor->operation.state)->file;
}

static enum readiness begin_file(cellkeep_executor *executor)
{
    struct saved_file *file = file_of(executor);
    if (cellkeep_options_flag(executor->options, CELLKEEP_OPTION_PORTABLE))
        saved_file_forgo_image(file, PORTABLE_WAS_ASKED_FOR);
    else if (!executor_has_checkpoints(executor))
        saved_file_forgo_image(file, "only the bundled Python kernel has images");
    else if (executor->has_been_used)
        saved_file_forgo_image(file, "it was added to a session that was already in use");
    executor->has_been_used = true;
    int64_t room = MAX(limits_room_on_disk(executor->limits), 1);
    file->max_size = MIN(file->max_size, (uint64_t)room);
    file->work_dir = strdup(cellkeep_executor_work_dir(executor));
    file->secrets = secrets_for_resume(executor->options);
    if (file->work_dir && file->secrets)
        return READY;
    fail_memory(&executor->operation.done->error);
    return FAILED;
}

static bool has_packages(const cellkeep_executor *executor)
{
    return text_starts(file_of(executor)->member.path, PACKAGES_PREFIX);
}

static bool lacks_variables(const cellkeep_executor *executor)
{
    const struct saving *saving = executor->operation.state;
    return !saving->answers.image && text_starts(saving->file.member.path, VARIABLES_PREFIX);
}

/* The files that have been unpacked go to the place as the next stage is made ready. */
static enum readiness end_file(cellkeep_executor *executor, enum readiness readiness)
{
    executor->operation.preparation.copy_in = COPY_TO_DO;
    if (readiness != READY || !(has_packages(executor) || lacks_variables(executor)) ||
        (executor->runner->ops->state && text_equals(executor->runner->language, "python")))
        return readiness;
    fail(&executor->operation.done->error, CELLKEEP_UNSUPPORTED,
         "cannot resume %s: its variables need a Python kernel", file_of(executor)->path);
    return FAILED;
}

static enum readiness begin_packages(cellkeep_executor *executor)
{
    return saving_call_kernel(executor, "_cellkeep_saving.packages", "resume");
}

static enum readiness end_packages(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    saving->answers.packages = TAKE(saving->answer);
    return readiness;
}

static bool has_image(const cellkeep_executor *executor)
{
    return !*file_of(executor)->why_no_image;
}

static enum readiness begin_image(cellkeep_executor *executor)
{
    return saving_ask_for_image(executor, "cellkeep_load_image_request");
}

static enum readiness settle_preload(cellkeep_executor *executor)
{
    const struct saving *saving = executor->operation.state;
    if (saved_file_check_autosave(&saving->file, &executor->operation.done->error) != CELLKEEP_OK)
        return FAILED;
    executor_settle_preload(executor, !saving->answers.image);
    return READY;
}

static enum readiness begin_variables(cellkeep_executor *executor)
{
    return saving_call_kernel(executor, "_cellkeep_saving.resume", "resume");
}

static enum readiness end_variables(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    saving->answers.variables = TAKE(saving->answer);
    return readiness;
}

static enum readiness conclude(cellkeep_executor *executor, enum readiness readiness)
{
    const struct saving *saving = executor->operation.state;
    const struct saved_file *file = &saving->file;
    if (readiness != READY)
        return readiness;
    json_t *report =
        report_of_resume(file, &saving->answers, place_folder(executor->place, WORK_FOLDER));
    json_int_t blocks = json_integer_value(json_object_get(file->header, "blocks"));
    if (blocks > (json_int_t)executor->blocks && blocks < MOST_BLOCKS)
        executor->blocks = (size_t)blocks;
    const json_t *step = json_object_get(file->header, "step");
    size_t present = step ? (size_t)json_integer_value(step) : executor->blocks;
    steps_begin_at(&executor->steps, present < executor->blocks ? present : executor->blocks);
    json_decref(executor->resumed);
    executor->resumed = json_copy(report);
    executor->has_told_of_resume = false;
    executor->has_been_in_image |= saving->answers.image != NULL;
    json_object_set_new(report, "record",
                        file->record ? json_from_bytes(file->record, strlen(file->record))
                                     : json_null());
    return saving_report(executor, report);
}

static const struct stage stages[] = {
    {NULL, true, begin_file, saved_file_open, end_file},
    {has_packages, true, begin_packages, saved_file_send_packages, end_packages},
    {has_image, true, begin_image, saved_file_send_image, saving_end_image},
    {.begin = settle_preload},
    {lacks_variables, true, begin_variables, saved_file_send_variables, end_variables},
    {.needs_kernel_ready = true, .end = conclude, .is_last = true},
};

enum readiness resume_at_start(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    const char *path = cellkeep_options_text(executor->options, CELLKEEP_OPTION_RESUME);
    if (!operation->state &&
        !(operation->state = saving_new("resume", stages, path, &operation->done->error)))
        return FAILED;
    enum readiness readiness = saving_advance(executor, now);
    if (readiness != NOT_YET)
        saving_free(TAKE(operation->state));
    return readiness;
}

void resume_tell(cellkeep_executor *executor, struct buffer *note)
{
    if (executor->resumed && !executor->has_told_of_resume)
        buffer_printf(note, " Before this block: %s", json_text_or(executor->resumed, "note", ""));
    executor->has_told_of_resume = true;
}

void cellkeep_executor_expect_resume(cellkeep_executor *executor, const char *path)
{
    if (executor->started || executor->operation.type || !path)
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct preface preface = preface_read(fd);
    place_wish_for_folder(executor->place, preface.folder_token);
    executor->runner->defers_preload =
        preface.image_start && !cellkeep_options_flag(executor->options, CELLKEEP_OPTION_PORTABLE);
}

static const struct operation_type resume_type = {saving_advance_to_end, saving_free,
                                                  .may_resume = true};

cellkeep_status cellkeep_executor_begin_resume_within(cellkeep_executor *executor, const char *path,
                                                      size_t max_size, cellkeep_error **error)
{
    struct saving *saving = saving_new("resume", stages, path, error);
    if (!saving)
        return CELLKEEP_INVALID;
    saving->file.max_size = max_size;
    TRY(operation_open(executor, &resume_type, saving, error));
    return operation_launch(executor);
}

cellkeep_status cellkeep_executor_begin_resume(cellkeep_executor *executor, const char *path,
                                               cellkeep_error **error)
{
    return cellkeep_executor_begin_resume_within(executor, path, 0, error);
}

char *cellkeep_executor_resume(cellkeep_executor *executor, const char *path,
                               cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_resume(executor, path, error);
    return operation_await_text(executor, begun, error);
}
