/* Runs the report, as it will be written, in a fresh executor with the session's options. */
#include "formats/report/report.h"

#include "executors/core/executor.h"
#include "executors/model/options.h"
#include "executors/model/secrets.h"
#include "executors/workspace/given_rules.h"
#include "formats/notebook/writing.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/remove.h"
#include "support/text.h"
#include "support/waiting.h"

#include <sys/stat.h>

/* A cell may take this many times as long as it did, if that is over the session's timeout. */
#define TIME_FACTOR 3
#define MAX_ERROR_CHARACTERS 200

struct replay {
    struct report *report;
    char *copy;
    cellkeep_executor *executor;
    /* The cells as they will be written, and the same with the replay's outputs. */
    cellkeep_notebook *recorded, *replayed;
    /* By the index of each cell that ran: NULL, or a phrase if it did not end as it had. */
    json_t *endings;
};

static void replay_free(struct replay *self)
{
    cellkeep_executor_free(self->executor);
    if (self->copy)
        remove_tree(self->copy);
    free(self->copy);
    cellkeep_notebook_free(self->recorded);
    cellkeep_notebook_free(self->replayed);
    json_decref(self->endings);
}

/* ---- Its options ---- */

static cellkeep_status add_existing(cellkeep_options *options, cellkeep_option option,
                                    const char *path, cellkeep_error **error)
{
    return path && access(path, F_OK) == 0 ? cellkeep_options_set_text(options, option, path, error)
                                           : CELLKEEP_OK;
}

/* What was allowed in the work directory is allowed in the copy. All else can only be read. */
static cellkeep_status move_allowed(const struct replay *self, cellkeep_options *options,
                                    cellkeep_option option, cellkeep_error **error)
{
    const struct report *report = self->report;
    const char *given;
    for (size_t i = 0; (given = cellkeep_options_item(report->options, option, i)); i++) {
        AUTO_FREE char *path = given_rules_find_allowed(given, report->work_dir);
        AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
        const char *rule = real ? file_rules_find(&report->rules, real) : NULL;
        /* Code may since have made a link of that name. */
        if (!rule || *rule == ACCESS_NONE)
            continue;
        const char *inside = path_below(real, report->work_dir);
        AUTO_FREE char *moved = inside ? text_format("%s/%s", self->copy, inside) : NULL;
        AUTO_FREE char *copied = moved ? realpath(moved, NULL) : NULL;
        if (copied && path_below(copied, self->copy))
            TRY(cellkeep_options_set_text(options, option, copied, error));
        if (!inside)
            TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_ALLOW_READ, real, error));
        if (!inside && path_below(report->work_dir, real))
            TRY(add_existing(options, CELLKEEP_OPTION_HIDE, report->work_dir, error));
    }
    return CELLKEEP_OK;
}

static cellkeep_status add_volumes(const struct report *report, cellkeep_options *options,
                                   cellkeep_error **error)
{
    const char *given;
    for (size_t i = 0; (given = cellkeep_options_item(report->options, CELLKEEP_OPTION_VOLUME, i));
         i++) {
        const char *target = strchrnul(given, ':');
        const char *end = *target ? strchrnul(target + 1, ':') : target;
        AUTO_FREE char *volume = text_format("%.*s:ro", (int)(end - given), given);
        if (!volume)
            return fail_memory(error);
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_VOLUME, volume, error));
    }
    return CELLKEEP_OK;
}

/* The copy lacks these, so a relative path would no longer be found. */
static cellkeep_status keep_hidden(const struct report *report, cellkeep_options *options,
                                   cellkeep_error **error)
{
    const char *given;
    for (size_t i = 0; (given = cellkeep_options_item(report->options, CELLKEEP_OPTION_HIDE, i));
         i++) {
        AUTO_FREE char *there = text_format("%s/%s", report->work_dir, given);
        TRY(add_existing(options, CELLKEEP_OPTION_HIDE, given, error));
        TRY(add_existing(options, CELLKEEP_OPTION_HIDE, *given == '/' ? NULL : there, error));
    }
    return CELLKEEP_OK;
}

static cellkeep_status fit_options(const struct replay *self, cellkeep_options *options,
                                   cellkeep_error **error)
{
    /* The preload code is the report's first cell, and the last four are set anew. */
    static const cellkeep_option unset[] = {
        CELLKEEP_OPTION_PRELOAD,        CELLKEEP_OPTION_RESUME,
        CELLKEEP_OPTION_TOOLS,          CELLKEEP_OPTION_CONTAINER_NAME,
        CELLKEEP_OPTION_BIND_DIR,       CELLKEEP_OPTION_OUTPUT_DIR,
        CELLKEEP_OPTION_UNDO_DIR,       CELLKEEP_OPTION_UNDO_BUDGET,
        CELLKEEP_OPTION_UNDO_FILES,     CELLKEEP_OPTION_ATOMIC,
        CELLKEEP_OPTION_STRICT_ATOMIC,  CELLKEEP_OPTION_ALLOW_INPUT,
        CELLKEEP_OPTION_KEEP_CONTAINER, CELLKEEP_OPTION_INNER_WORK_DIR,
        CELLKEEP_OPTION_HIDE,           CELLKEEP_OPTION_VOLUME,
        CELLKEEP_OPTION_ALLOW_READ,     CELLKEEP_OPTION_ALLOW_WRITE};
    const struct report *report = self->report;
    for (size_t i = 0; i < COUNT(unset); i++)
        options_unset(options, unset[i]);
    TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_CHECKPOINTS, false, error));
    TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_TEMPORARY_OUTPUT_DIR, true, error));
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, self->copy, error));
    /* Code can reach the original by names that make_block does not know, such as `~/project`.
     * For a fork with a copy of its own, those lead to its source's files. */
    if (!options_spare_folder(options, report->inner_work_dir))
        return fail_memory(error);
    /* It may have been found in the work directory. */
    if (report->python && !cellkeep_options_place_is(options, CELLKEEP_PLACE_CONTAINER) &&
        !cellkeep_options_is_set(options, CELLKEEP_OPTION_KERNEL))
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_PYTHON, report->python, error));
    TRY(keep_hidden(report, options, error));
    TRY(add_volumes(report, options, error));
    TRY(move_allowed(self, options, CELLKEEP_OPTION_ALLOW_READ, error));
    return move_allowed(self, options, CELLKEEP_OPTION_ALLOW_WRITE, error);
}

/* ---- Running it ---- */

/* The DONE of the operation that has begun, or NULL. A tool could act on the world a second time,
 * so no call gets through. */
static cellkeep_event *await_done(const struct replay *self, cellkeep_error **error)
{
    cellkeep_executor *executor = self->executor;
    while (report_check_cancel(self->report, error) == CELLKEEP_OK) {
        AUTO(cellkeep_event) *event = cellkeep_executor_next_event(executor);
        if (!event) {
            struct pollfd sources[] = {{cellkeep_executor_fd(executor), POLLIN},
                                       {self->report->cancel_bell, POLLIN}};
            poll_until(sources, COUNT(sources), NEVER);
            cellkeep_executor_dispatch(executor);
        } else if (event->type == CELLKEEP_EVENT_TOOL_CALL) {
            cellkeep_executor_refuse_call(executor, event->call_id, "a replay calls no tools",
                                          NULL);
        } else if (event->error) {
            fail(error, cellkeep_error_status(event->error), "the replay cannot run: %s",
                 cellkeep_error_message(event->error));
            return NULL;
        } else if (event->type == CELLKEEP_EVENT_DONE) {
            return TAKE(event);
        }
    }
    return NULL;
}

static cellkeep_status start(struct replay *self, cellkeep_error **error)
{
    struct report *report = self->report;
    AUTO_FREE char *copy = text_format("%s/replay-XXXXXX", report->private_folder);
    AUTO(cellkeep_options) *options = cellkeep_options_copy(report->options);
    if (!copy || !options || !mkdtemp(copy))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a folder for the replay");
    if (!(self->copy = realpath(copy, NULL)))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot find the replay's folder");
    /* The folder around it is private, and a container may have another user. */
    folder_share(self->copy);
    TRY(report_copy_files(report, self->copy, error));
    TRY(fit_options(self, options, error));
    if (!(self->executor = cellkeep_executor_new(options, error)))
        return CELLKEEP_INVALID;
    TRY(cellkeep_executor_begin_start(self->executor, error));
    AUTO(cellkeep_event) *done = await_done(self, error);
    return done ? CELLKEEP_OK : CELLKEEP_UNAVAILABLE;
}

static const char *work_dir_of(const struct replay *self)
{
    return place_folder(self->executor->place, WORK_FOLDER);
}

static json_t *facts_of(const struct replay *self, size_t index)
{
    const json_t *cell = json_array_get(self->recorded->cells, index);
    return json_object_get(self->report->facts, json_text_or(cell, "id", ""));
}

/* Code that names the work directory by its whole path must reach the copy too. */
static cellkeep_block *make_block(const struct replay *self, size_t index, cellkeep_error **error)
{
    AUTO(cellkeep_block) *written = cellkeep_notebook_make_block(self->recorded, index, error);
    if (!written)
        return NULL;
    AUTO_BUFFER code = BUFFER(GIB);
    report_move_paths(&code, cellkeep_block_code(written, NULL), self->report->inner_work_dir,
                      work_dir_of(self));
    const char *language = cellkeep_block_language(written), *text = buffer_text(&code);
    /* A shell block runs as it did, and not under the magic that Jupyter needs. */
    const char *ran_as = json_text_or(facts_of(self, index), "language", NULL);
    if (!language && text_among(ran_as, "bash sh shell") && text_starts(text, "%%")) {
        language = ran_as;
        text += strcspn(text, "\n") + (strchr(text, '\n') != NULL);
    }
    AUTO(cellkeep_block) *block = cellkeep_block_new(language, text, strlen(text), error);
    double took = 0,
           limit = cellkeep_options_number(self->report->options, CELLKEEP_OPTION_TIMEOUT);
    json_to_number(json_object_get(facts_of(self, index), "duration_ms"), &took);
    if (block && limit > 0 && TIME_FACTOR * took / 1000 > limit)
        cellkeep_block_set_timeout(block, TIME_FACTOR * took / 1000, NULL);
    return TAKE(block);
}

static json_t *judge_ending(const json_t *facts, const cellkeep_result *result)
{
    cellkeep_outcome outcome = cellkeep_result_outcome(result);
    int code = cellkeep_result_exit_code(result);
    if (outcome > CELLKEEP_OUTCOME_ERROR)
        return json_string(outcome == CELLKEEP_OUTCOME_TIMEOUT ? "timed out" : "crashed");
    if (code == json_integer_value(json_object_get(facts, "exit_code")))
        return json_null();
    const char *name = cellkeep_result_error_name(result);
    const char *value = cellkeep_result_error_value(result);
    if (!name || !value)
        return code ? json_sprintf("failed with exit code %d", code) : json_string("did not fail");
    return json_sprintf("failed with %s: %s", name, value);
}

static cellkeep_status run_cells(struct replay *self, cellkeep_error **error)
{
    for (size_t i = 0; i < cellkeep_notebook_count(self->recorded); i++) {
        if (!cellkeep_notebook_is_runnable(self->recorded, i)) {
            json_array_append(self->endings, json_null());
            continue;
        }
        AUTO(cellkeep_block) *block = make_block(self, i, error);
        if (!block)
            return CELLKEEP_INVALID;
        TRY(cellkeep_executor_begin_execute(self->executor, block, error));
        AUTO(cellkeep_event) *done = await_done(self, error);
        if (!done)
            return CELLKEEP_UNAVAILABLE;
        TRY(cellkeep_notebook_record(self->replayed, i, done->result, error));
        if (json_array_append_new(self->endings, judge_ending(facts_of(self, i), done->result)) < 0)
            return fail_memory(error);
        if (cellkeep_result_state(done->result) == CELLKEEP_STATE_LOST)
            break;
    }
    return CELLKEEP_OK;
}

/* ---- What came of it ---- */

static json_t *shorten(const struct replay *self, json_t *phrase)
{
    json_auto_t *hidden = secrets_hide(self->report->notebook->secrets, phrase);
    const char *text = hidden ? json_string_value(hidden) : "failed";
    return json_from_bytes(text,
                           text_skip_characters(text, strcspn(text, "\n"), MAX_ERROR_CHARACTERS));
}

static json_t *find_difference(const struct replay *self, size_t index)
{
    json_t *ending = json_array_get(self->endings, index), *facts = facts_of(self, index);
    if (!ending)
        return json_pack("{ss}", "difference", "was not reached");
    if (json_is_string(ending))
        return json_pack("{so}", "difference", shorten(self, ending));
    /* Preload code and values have no outputs on record. */
    if (!json_object_get(facts, "status"))
        return NULL;
    if (!json_is_true(json_object_get(facts, "outputs_complete")))
        return json_pack("{ss}", "difference", "has too much output to compare");
    const json_t *recorded = json_array_get(self->recorded->cells, index);
    json_auto_t *replayed =
        cell_without_secrets(self->report->notebook, json_array_get(self->replayed->cells, index));
    return report_compare(
        (struct shown){json_object_get(recorded, "outputs"), self->report->inner_work_dir},
        (struct shown){json_object_get(replayed, "outputs"), work_dir_of(self)});
}

static void mark_cells(cellkeep_notebook *notebook, const json_t *phrases)
{
    size_t index;
    json_t *cell;
    json_array_foreach(notebook->cells, index, cell)
        json_object_set(json_object_get(json_object_get(cell, "metadata"), "cellkeep"),
                        "difference", json_object_get(phrases, json_text_or(cell, "id", "")));
}

static cellkeep_status judge(const struct replay *self, cellkeep_error **error)
{
    json_t *answer = self->report->answer, *differences = json_object_get(answer, "differences");
    json_auto_t *phrases = json_object();
    for (size_t i = 0; i < cellkeep_notebook_count(self->recorded); i++) {
        json_auto_t *found =
            cellkeep_notebook_is_runnable(self->recorded, i) ? find_difference(self, i) : NULL;
        if (!found)
            continue;
        json_t *whole =
            json_pack("{sI sO? sn sn}", "cell", (json_int_t)i + 1, "step",
                      json_object_get(facts_of(self, i), "index"), "recorded", "replayed");
        json_object_update(whole, found);
        if (json_array_append_new(differences, whole) < 0)
            return fail_memory(error);
        json_object_set(phrases, json_text_or(json_array_get(self->recorded->cells, i), "id", ""),
                        json_object_get(found, "difference"));
    }
    mark_cells(self->report->notebook, phrases);
    json_object_set_new(answer, "verified", json_boolean(!json_array_size(differences)));
    return CELLKEEP_OK;
}

cellkeep_status report_verify(struct report *report, cellkeep_error **error)
{
    json_auto_t *written = notebook_for_writing(report->notebook, report->notebook->root);
    CLEANUP(replay_free)
    struct replay self = {report, .recorded = notebook_wrap(json_incref(written)),
                          .replayed = notebook_wrap(json_deep_copy(written)),
                          .endings = json_array()};
    if (!self.recorded || !self.replayed || !self.endings)
        return fail_memory(error);
    TRY(start(&self, error));
    TRY(run_cells(&self, error));
    return judge(&self, error);
}
