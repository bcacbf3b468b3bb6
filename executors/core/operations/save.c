/* A save, and the update of an autosave, which is a save with no portable part. */
#include "executors/core/injected_call.h"
#include "executors/core/operations/shared.h"
#include "executors/core/operations/stages.h"
#include "executors/model/options.h"
#include "executors/model/secrets.h"
#include "support/json.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static enum readiness begin_file(cellkeep_executor *executor)
{
    struct saving *saving = executor->operation.state;
    struct saved_file *file = &saving->file;
    if (!executor_has_checkpoints(executor))
        saved_file_forgo_image(file, "only the bundled Python kernel has images");
    place_write_folder_token(executor->place, file->preface.folder_token,
                             sizeof file->preface.folder_token);
    file->work_dir = saving->with_work_dir ? strdup(cellkeep_executor_work_dir(executor)) : NULL;
    file->header = json_pack("{ss sI sI sI ss}", "cellkeep", cellkeep_version(), "saved_at",
                             (json_int_t)time(NULL), "blocks", (json_int_t)executor->blocks, "step",
                             (json_int_t)cellkeep_executor_step(executor), "work_dir",
                             place_folder(executor->place, WORK_FOLDER));
    file->secrets = secrets_of(executor->options);
    if (file->header && file->secrets && (file->work_dir || !saving->with_work_dir))
        return READY;
    fail_memory(&executor->operation.done->error);
    return FAILED;
}

static bool has_all_come(const struct saving *saving, const json_t *answer)
{
    return (uint64_t)json_integer_value(json_object_get(answer, "size")) == saving->file.received;
}

static enum readiness keep_answer(cellkeep_executor *executor, enum readiness readiness,
                                  const char *what, json_t **kept)
{
    struct saving *saving = executor->operation.state;
    *kept = TAKE(saving->answer);
    if (readiness != READY || has_all_come(saving, *kept))
        return readiness;
    fail(&executor->operation.done->error, CELLKEEP_UNAVAILABLE,
         "cannot save to %s: not all of the %s came from the kernel", saving->file.path, what);
    return FAILED;
}

static bool has_kernel(const cellkeep_executor *executor)
{
    return executor->runner->ops->state;
}

/* What code installs on the bare host stays there. */
static bool may_have_packages(const cellkeep_executor *executor)
{
    return has_kernel(executor) && !place_traits(executor->place)->is_bare_host;
}

static enum readiness begin_packages(cellkeep_executor *executor)
{
    return saving_call_kernel(executor, "_cellkeep_saving.packages", "save");
}

static enum readiness end_packages(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    return keep_answer(executor, readiness, "packages", &saving->answers.packages);
}

static enum readiness begin_variables(cellkeep_executor *executor)
{
    return saving_call_kernel(executor, "_cellkeep_saving.save", "save");
}

static enum readiness end_variables(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    return keep_answer(executor, readiness, "variables", &saving->answers.variables);
}

static bool wants_image(const cellkeep_executor *executor)
{
    return !*((const struct saving *)executor->operation.state)->file.why_no_image;
}

static enum readiness begin_image(cellkeep_executor *executor)
{
    return saving_ask_for_image(executor, "cellkeep_save_image_request");
}

static enum readiness end_image(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    readiness = saving_end_image(executor, readiness);
    const json_t *answer = saving->answers.image;
    if (answer && (!saving->file.received || !has_all_come(saving, answer)))
        saved_file_forgo_image(&saving->file, "not all of its image came from the kernel");
    saving->file.preface.checkpoints =
        (uint64_t)json_integer_value(json_object_get(answer, "checkpoints"));
    saving->file.preface.scratch_files =
        (uint64_t)json_integer_value(json_object_get(answer, "scratch_files"));
    return readiness;
}

static bool may_leave_checkpoints(const cellkeep_executor *executor)
{
    return executor_has_checkpoints(executor) &&
           (!wants_image(executor) || workspace_undoes_files(executor->workspace));
}

static enum readiness begin_checkpoints(cellkeep_executor *executor)
{
    return saving_ask_for_image(executor, "cellkeep_labels_request");
}

static enum readiness end_checkpoints(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    saving->answers.checkpoints = TAKE(saving->answer);
    return readiness;
}

static enum readiness conclude(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    if (readiness != READY)
        return readiness;
    bool was_lost = executor->runner->before.state == CELLKEEP_STATE_LOST;
    json_t *report =
        report_of_save(&saving->file, &saving->answers, was_lost, executor->has_been_in_image);
    executor->has_been_in_image |= wants_image(executor);
    return saving_report(executor, report);
}

/* The image comes last, so that it can be cut off if there is no room for it. */
static const struct stage stages[] = {
    {NULL, true, begin_file, saved_file_begin},
    {may_have_packages, true, begin_packages, saved_file_receive_packages, end_packages},
    {has_kernel, true, begin_variables, saved_file_receive_variables, end_variables},
    {.step = saved_file_end_archive},
    {wants_image, true, begin_image, saved_file_receive_image, end_image},
    {may_leave_checkpoints, true, begin_checkpoints, NULL, end_checkpoints},
    {.step = saved_file_commit, .end = conclude, .is_last = true},
};

/* The autosave would lose what the session now lacks, and its caller must get to keep that. */
static enum readiness refuse_to_have_less(cellkeep_executor *executor)
{
    const struct saving *saving = executor->operation.state;
    cellkeep_error **error = &executor->operation.done->error;
    if (executor->runner->before.state == CELLKEEP_STATE_LOST)
        fail(error, CELLKEEP_UNAVAILABLE, "the kernel has been lost");
    else if (saving->file.misses_files && executor->autosave_has_all_files)
        fail(error, CELLKEEP_UNAVAILABLE, "some files could not be read, or were changing");
    else
        executor->autosave_has_all_files = !saving->file.misses_files;
    return *error ? FAILED : READY;
}

static const struct stage autosave_stages[] = {
    {NULL, true, begin_file, saved_file_begin},
    {may_have_packages, true, begin_packages, saved_file_receive_packages, end_packages},
    {.step = saved_file_end_archive},
    {NULL, true, begin_image, saved_file_receive_image, end_image},
    {.begin = refuse_to_have_less, .step = saved_file_commit, .is_last = true},
};

/* What a cancelled update has written is of use to the next. */
static void advance_update(cellkeep_executor *executor, bool now)
{
    enum readiness readiness = saving_advance(executor, now);
    cellkeep_error **error = &executor->operation.done->error;
    if (readiness == FAILED && (now || operation_is_cancelled(executor))) {
        cellkeep_error_free(TAKE(*error));
        fail(error, CELLKEEP_CANCELLED, "the update was cancelled");
    } else if (readiness == FAILED) {
        autosave_give_up(executor->autosave);
    }
    if (readiness != NOT_YET)
        operation_finish(executor);
}

static const struct operation_type save_type = {saving_advance_to_end, saving_free};
static const struct operation_type update_type = {advance_update, saving_free,
                                                  .never_interrupts = true};

static struct saving *prepare(cellkeep_executor *executor, const struct stage *first,
                              const char *path, const char *record, size_t max_size,
                              cellkeep_error **error)
{
    AUTO(saving) *saving = saving_new("save", first, path, error);
    if (!saving)
        return NULL;
    if (record && !(saving->file.record = strdup(record))) {
        fail_memory(error);
        return NULL;
    }
    saving->with_work_dir = !executor->is_beside &&
                            cellkeep_options_place_is(executor->options, CELLKEEP_PLACE_TEMPORARY);
    saving->file.max_size = max_size;
    return TAKE(saving);
}

cellkeep_status cellkeep_executor_begin_update_autosave(cellkeep_executor *executor,
                                                        const char *path, const char *record,
                                                        size_t max_size, cellkeep_error **error)
{
    if (!executor_has_checkpoints(executor) ||
        cellkeep_options_flag(executor->options, CELLKEEP_OPTION_PORTABLE))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "an autosave needs the bundled Python kernel, without --portable");
    if (!executor->autosave && !(executor->autosave = autosave_new()))
        return fail_memory(error);
    struct saving *saving = prepare(executor, autosave_stages, path, record, max_size, error);
    if (!saving)
        return CELLKEEP_INVALID;
    saving->file.autosave = executor->autosave;
    TRY(operation_open(executor, &update_type, saving, error));
    return operation_launch(executor);
}

struct saving *save_prepare_whole(cellkeep_executor *executor, const char *path,
                                  cellkeep_error **error)
{
    struct saving *saving = prepare(executor, stages, path, NULL, 0, error);
    if (saving)
        saving->with_work_dir = true;
    return saving;
}

static cellkeep_status begin_save(cellkeep_executor *executor, const char *path, bool is_portable,
                                  bool with_work_dir, const char *record, size_t max_size,
                                  cellkeep_error **error)
{
    if (has_kernel(executor))
        TRY(injected_call_check(executor, "saved sessions", error));
    AUTO(saving) *saving = prepare(executor, stages, path, record, max_size, error);
    if (!saving)
        return CELLKEEP_INVALID;
    if (is_portable || cellkeep_options_flag(executor->options, CELLKEEP_OPTION_PORTABLE))
        saved_file_forgo_image(&saving->file, PORTABLE_WAS_ASKED_FOR);
    saving->with_work_dir |= with_work_dir;
    TRY(operation_open(executor, &save_type, TAKE(saving), error));
    return operation_launch(executor);
}

cellkeep_status cellkeep_executor_begin_save(cellkeep_executor *executor, const char *path,
                                             bool with_work_dir, const char *record,
                                             size_t max_size, cellkeep_error **error)
{
    return begin_save(executor, path, false, with_work_dir, record, max_size, error);
}

cellkeep_status cellkeep_executor_begin_save_portable(cellkeep_executor *executor, const char *path,
                                                      bool with_work_dir, const char *record,
                                                      size_t max_size, cellkeep_error **error)
{
    return begin_save(executor, path, true, with_work_dir, record, max_size, error);
}

char *cellkeep_executor_save(cellkeep_executor *executor, const char *path, bool with_work_dir,
                             const char *record, size_t max_size, cellkeep_error **error)
{
    cellkeep_status begun =
        begin_save(executor, path, false, with_work_dir, record, max_size, error);
    return operation_await_text(executor, begun, error);
}

char *cellkeep_executor_save_portable(cellkeep_executor *executor, const char *path,
                                      bool with_work_dir, const char *record, size_t max_size,
                                      cellkeep_error **error)
{
    cellkeep_status begun =
        begin_save(executor, path, true, with_work_dir, record, max_size, error);
    return operation_await_text(executor, begun, error);
}
