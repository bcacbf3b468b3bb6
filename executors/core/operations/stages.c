#include "executors/core/operations/stages.h"

#include "executors/core/injected_call.h"
#include "executors/runners/kernel/bundle.h"
#include "support/files.h"
#include "support/json.h"

#include <poll.h>
#include <string.h>

static void await_thread(struct saving *saving)
{
    while (!task_has_ended(&saving->task))
        poll(NULL, 0, 1);
}

void saving_free(void *state)
{
    struct saving *saving = state;
    if (!saving)
        return;
    saving->file.is_stopped = true;
    await_thread(saving);
    saved_file_free(&saving->file);
    cellkeep_error_free(saving->error);
    json_decref(saving->answer);
    json_decref(saving->answers.packages);
    json_decref(saving->answers.variables);
    json_decref(saving->answers.image);
    json_decref(saving->answers.checkpoints);
    free(saving);
}

struct saving *saving_new(const char *noun, const struct stage *stages, const char *path,
                          cellkeep_error **error)
{
    if (!path || !*path) {
        fail(error, CELLKEEP_INVALID, "name the file of the saved session");
        return NULL;
    }
    AUTO(saving) *saving = malloc(sizeof *saving);
    if (saving) {
        *saving = (struct saving){.noun = noun, .stage = stages};
        saved_file_init(&saving->file);
        saving->file.path = path_absolute(path);
    }
    if (!saving || !saving->file.path) {
        fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot use %s", path);
        return NULL;
    }
    return TAKE(saving);
}

/* ---- The step on the thread ---- */

static void run_step(void *data)
{
    struct saving *saving = data;
    saving->status = saving->stage->step(&saving->file, &saving->error);
    /* A kernel that waits on it must hear of the end. */
    close_descriptor(&saving->file.socket);
}

static void begin_step(cellkeep_executor *executor)
{
    struct saving *saving = executor->operation.state;
    if (task_try_start(&saving->task, &executor->loop, run_step, saving))
        return;
    saving->status = fail_errno(&saving->error, CELLKEEP_UNAVAILABLE, "cannot start a thread");
    close_descriptor(&saving->file.socket);
}

/* The file's error comes first, since it is what makes the kernel fail. */
static enum readiness await_step(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    cellkeep_error **error = &executor->operation.done->error;
    if (now || operation_is_cancelled(executor))
        saving->file.is_stopped = true;
    if (now)
        await_thread(saving);
    if (!task_has_ended(&saving->task))
        return NOT_YET;
    if (saving->error) {
        cellkeep_error_free(TAKE(*error));
        fail_with(error, &saving->error);
    } else if (saving->status != CELLKEEP_OK && !*error) {
        fail(error, CELLKEEP_CANCELLED, "the %s was cancelled", saving->noun);
    }
    return *error ? FAILED : READY;
}

/* ---- The call of the kernel ---- */

/* Returns its timeout. */
static double expect_kernel(cellkeep_executor *executor)
{
    struct saving *saving = executor->operation.state;
    double timeout = cellkeep_options_number(executor->options, CELLKEEP_OPTION_TIMEOUT);
    saving->calls_kernel = true;
    saving->deadline = clock_after(timeout);
    return timeout;
}

enum readiness saving_call_kernel(cellkeep_executor *executor, const char *module,
                                  const char *function)
{
    struct saving *saving = executor->operation.state;
    double timeout = expect_kernel(executor);
    json_t *arguments = json_pack("{sO ss sf ss sb}", "secrets", saving->file.secrets, "work_dir",
                                  place_folder(executor->place, WORK_FOLDER), "timeout", timeout,
                                  "id", saved_file_id(&saving->file), "is_bare_host",
                                  place_traits(executor->place)->is_bare_host);
    injected_call_begin(executor, module, function, arguments, timeout);
    return READY;
}

enum readiness saving_ask_for_image(cellkeep_executor *executor, const char *type)
{
    const struct saving *saving = executor->operation.state;
    /* The files that go with a named checkpoint under --undo-files are not saved. */
    json_t *content =
        json_pack("{so sb ss? sb sb sb}", "build", bundle_digest(), "is_bare_host",
                  place_traits(executor->place)->is_bare_host, "preload",
                  cellkeep_options_text(executor->options, CELLKEEP_OPTION_PRELOAD),
                  "with_checkpoints", !workspace_undoes_files(executor->workspace), "fresh",
                  executor->is_warm_start, "is_autosave", saving->file.autosave != NULL);
    json_object_set(content, "seed", executor->seed ? executor->seed : json_null());
    injected_call_begin_request(executor, type, content, expect_kernel(executor));
    return READY;
}

static enum readiness await_kernel(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    struct saved_file *file = &saving->file;
    if (saving->kernel == NOT_YET)
        saving->kernel = injected_call_await(executor, now, &saving->answer);
    if (!saving->has_socket && (file->socket = injected_call_take_socket(executor)) >= 0) {
        saving->has_socket = true;
        begin_step(executor);
    }
    saving->is_late = saving->is_late || loop_due(&executor->loop, saving->deadline);
    if (saving->is_late || operation_is_cancelled(executor))
        file->is_stopped = true;
    return saving->kernel == NOT_YET ? NOT_YET : await_step(executor, now);
}

enum readiness saving_end_image(cellkeep_executor *executor, enum readiness readiness)
{
    struct saving *saving = executor->operation.state;
    struct saved_file *file = &saving->file;
    cellkeep_error **error = &executor->operation.done->error;
    bool is_damaged = saving->status != CELLKEEP_OK && saving->status != CELLKEEP_CANCELLED;
    if (readiness == READY) {
        saving->answers.image = TAKE(saving->answer);
        file->is_stopped = false;
        return READY;
    }
    bool is_late = saving->is_late && !operation_is_cancelled(executor);
    if (is_damaged || (!is_late && file->is_stopped))
        return FAILED;
    saved_file_forgo_image(file, is_late ? "its image took too long; --timeout allows more"
                                         : cellkeep_error_message(*error));
    cellkeep_error_free(TAKE(*error));
    file->is_stopped = false;
    return READY;
}

/* ---- The stages ---- */

static enum readiness begin_stage(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    const struct stage *stage = saving->stage;
    enum readiness readiness = stage->needs_kernel_ready ? request_prepare(executor, now) : READY;
    if (readiness != READY)
        return readiness;
    saving->has_begun = true;
    saving->calls_kernel = saving->has_socket = saving->is_late = false;
    saving->kernel = NOT_YET;
    saving->status = CELLKEEP_OK;
    saving->file.received = 0;
    json_decref(TAKE(saving->answer));
    if (stage->begin && stage->begin(executor) == FAILED)
        return FAILED;
    if (stage->step && !saving->calls_kernel)
        begin_step(executor);
    return READY;
}

static enum readiness advance_stage(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    const struct stage *stage = saving->stage;
    if (!saving->has_begun && stage->is_wanted && !stage->is_wanted(executor))
        return READY;
    enum readiness readiness = saving->has_begun ? READY : begin_stage(executor, now);
    if (readiness != READY)
        return readiness;
    readiness = (saving->calls_kernel ? await_kernel : await_step)(executor, now);
    return readiness != NOT_YET && stage->end ? stage->end(executor, readiness) : readiness;
}

enum readiness saving_advance(cellkeep_executor *executor, bool now)
{
    struct saving *saving = executor->operation.state;
    enum readiness readiness;
    while ((readiness = advance_stage(executor, now)) == READY && !saving->stage->is_last) {
        saving->stage++;
        saving->has_begun = false;
        preparation_restart_clock(executor);
    }
    return readiness;
}

void saving_advance_to_end(cellkeep_executor *executor, bool now)
{
    enum readiness readiness = saving_advance(executor, now);
    if (readiness == FAILED)
        workspace_cancel_transfer(executor->workspace, false);
    if (readiness != NOT_YET)
        operation_finish(executor);
}

enum readiness saving_report(cellkeep_executor *executor, json_t *report)
{
    json_auto_t *own = report;
    cellkeep_event *done = executor->operation.done;
    if (!own || !(done->text = json_to_text(own))) {
        fail_memory(&done->error);
        return FAILED;
    }
    done->size = strlen(done->text);
    return READY;
}
