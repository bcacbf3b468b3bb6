#include "cli/drivers/driver.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/verbs/run/adapt.h"
#include "cli/verbs/run/detach.h"
#include "cli/verbs/run/recording.h"
#include "cli/verbs/verbs.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/text.h"

#include <stdint.h>

#define HEADING_CHARACTERS 60

static const struct flag flags[] = {
    {"code", "CODE", "one block; repeatable", 'c'},
    {"language", "LANG", "for the -c blocks after it, untagged fences and plain stdin", 'l'},
    {"keep-going", NULL, "go on after a block fails"},
    {"session", "NAME", "run in a named session, not in a new one"},
    {"detach", NULL, "with --session: print a handle for 'session wait', and do not wait"},
    {"comment", "TEXT", "with --session: prose for an export, before the first block"},
    {"notebook", "OUT.ipynb", "save the run as a notebook", 'o'},
    {"parameter", "NAME=VALUE", "set a notebook's parameter; repeatable", 'p'},
    {"json", NULL, "print one JSON object a line, as each block ends"},
    {0},
};

static const struct usage usage = {
    .synopsis = "run [OPTIONS] [FILE...]",
    .about = "Runs blocks in order, all in one session. A FILE is Markdown (.md, or - for stdin),\n"
             "a notebook (.ipynb), or else a script, which is cut at \"# %%\".",
    .flags = flags,
    .executor_flags = true,
    .most_operands = SIZE_MAX,
};

/* Marks the Markdown fences that cannot run here, and returns how many steps are left. */
static size_t skip_fences(struct driver *driver, struct plan *plan)
{
    size_t left = 0;
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        const char *language = cellkeep_block_language(step->block);
        step->is_skipped =
            step->input->is_markdown && !(language && driver->kind->can_run(driver, language));
        left += !step->is_skipped;
        if (!step->is_skipped)
            continue;
        size_t line = cellkeep_document_line(step->input->document, step->index);
        if (language)
            report_notice("%s:%zu: skipped a block of %s, which cannot run here", step->input->name,
                          line, language);
        else
            report_notice("%s:%zu: skipped a block with no language; -l gives it one",
                          step->input->name, line);
    }
    return left;
}

/* A document's prose goes with the block after it, for the session's export. */
static cellkeep_status add_comments(struct plan *plan, const char *first, cellkeep_error **error)
{
    AUTO_BUFFER prose = BUFFER(GIB);
    buffer_add(&prose, first ? first : "");
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        const cellkeep_document *document = step->input->document;
        const char *own = document ? cellkeep_document_prose(document, step->index) : "";
        buffer_printf(&prose, "%s%s", prose.size && *own ? "\n\n" : "", own);
        if (step->is_skipped)
            continue;
        if (prose.size > CELLKEEP_MAX_COMMENT_SIZE) {
            buffer_resize(&prose, text_whole_size(prose.data, CELLKEEP_MAX_COMMENT_SIZE));
            report_notice("%s: an export will have only %zu KiB of the prose before a block",
                          step->input->name, CELLKEEP_MAX_COMMENT_SIZE / KIB);
        }
        TRY(cellkeep_block_set_comment(step->block, buffer_text(&prose), error));
        buffer_resize(&prose, 0);
    }
    return CELLKEEP_OK;
}

static void show_progress(const struct step *step, size_t number, size_t total)
{
    const char *code = cellkeep_block_code(step->block, NULL);
    code += strspn(code, " \t\n");
    size_t size = text_skip_characters(code, strcspn(code, "\n"), HEADING_CHARACTERS);
    bool plain = getenv("NO_COLOR") || text_equals(getenv("TERM"), "dumb");
    AUTO_BUFFER out = BUFFER(4 * KIB);
    struct terminal terminal = terminal_begin(STDERR_FILENO);
    buffer_printf(&out, "%s[%zu/%zu] ", plain ? "" : "\033[2m", number, total);
    terminal_write(&terminal, &out, code, size);
    buffer_add(&out, plain ? "\n" : "\033[0m\n");
    file_write_all(STDERR_FILENO, out.data, out.size);
}

/* The exit code that a result counts for. */
static int judge(const struct step *step, const cellkeep_result *result)
{
    const cellkeep_notebook *notebook = step->input->notebook;
    cellkeep_outcome outcome = cellkeep_result_outcome(result);
    if (outcome == CELLKEEP_OUTCOME_ERROR && step_may_fail(step))
        return 0;
    if (notebook && outcome != CELLKEEP_OUTCOME_OK)
        report_notice("%s: cell %zu failed (%s)", step->input->name, step->index + 1,
                      cellkeep_outcome_name(outcome));
    return cellkeep_result_exit_code(result);
}

/* As in papermill, where the tag makes an exit one more exception to go on from. */
static bool ends_run(const struct step *step, const cellkeep_result *result)
{
    const cellkeep_notebook *notebook = step->input->notebook;
    return notebook && cellkeep_result_exited(result) &&
           cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_OK &&
           !cellkeep_notebook_has_tag(notebook, step->index, "raises-exception");
}

static cellkeep_status run_steps(struct driver *driver, struct plan *plan,
                                 struct recording *recording, const struct arguments *arguments,
                                 int *code, cellkeep_error **error)
{
    size_t total = skip_fences(driver, plan), number = 0;
    if (!total)
        return fail(error, CELLKEEP_INVALID, "found no block that can run here");
    bool is_watched = isatty(STDERR_FILENO), keep_going = arguments_have(arguments, "keep-going");
    if (driver->session)
        TRY(add_comments(plan, arguments_value(arguments, "comment"), error));
    if (arguments_have(arguments, "detach"))
        return detach_steps(driver, plan, keep_going, error);
    TRY(recording_begin(recording, plan, driver, error));
    for (size_t i = 0; i < plan->count && !signals_stopping() && (!*code || keep_going); i++) {
        const struct step *step = &plan->steps[i];
        if (step->is_skipped)
            continue;
        number++;
        if (is_watched && step->input->notebook)
            show_progress(step, number, total);
        AUTO(cellkeep_result) *result = driver->kind->execute(driver, step->block, error);
        if (!result)
            return CELLKEEP_UNAVAILABLE;
        view_result(driver->view, result);
        driver_note_files(driver, result);
        int own = judge(step, result);
        *code = *code ? *code : own;
        TRY(recording_add(recording, step, result, error));
        if (number < total && ends_run(step, result)) {
            report_notice("%s: cell %zu exited, so the rest is not run", step->input->name,
                          step->index + 1);
            return recording_clear_from(recording, plan, i + 1, error);
        }
    }
    return CELLKEEP_OK;
}

static cellkeep_status run(const struct arguments *arguments, int *code, cellkeep_error **error)
{
    if (arguments_have(arguments, "comment") && !arguments_have(arguments, "session"))
        return fail(error, CELLKEEP_INVALID,
                    "--comment is for a session's export; add --session NAME");
    bool detaches = arguments_have(arguments, "detach");
    if (detaches)
        TRY(detach_check(arguments, error));
    AUTO_PLAN plan;
    TRY(plan_read(&plan, arguments, error));
    AUTO_RECORDING recording;
    TRY(recording_open(&recording, arguments, error));
    if (!arguments_have(arguments, "session"))
        TRY(adapt_to_document(&plan, arguments->options, error));
    bool had_kernel = cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_KERNEL);
    if (!arguments_have(arguments, "session"))
        TRY(adapt_to_notebook(plan_first_notebook(&plan), arguments, error));

    /* Nothing could ask this executor for a past step. */
    if (!arguments_have(arguments, "session") &&
        !cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_HISTORY_MEMORY))
        TRY(cellkeep_options_set_number(arguments->options, CELLKEEP_OPTION_HISTORY_MEMORY, 0,
                                        error));

    signals_catch();
    AUTO_VIEW view = view_new(arguments_have(arguments, "json"));
    AUTO(driver) *driver =
        driver_open(arguments, &view, detaches ? JOIN_AT_ONCE : JOIN_AND_HOLD, error);
    const char *kernel = cellkeep_options_text(arguments->options, CELLKEEP_OPTION_KERNEL);
    if (!driver && kernel && !had_kernel && !signals_stopping())
        report_notice("the notebook asks for the kernel '%s'; --kernel or --python overrides that",
                      kernel);
    if (!driver)
        return CELLKEEP_UNAVAILABLE;
    cellkeep_status status = run_steps(driver, &plan, &recording, arguments, code, error);
    /* An executor of our own names the files as it stops. */
    if (driver->session)
        driver_warn_of_files(driver);
    cellkeep_status saved = recording_save(&recording, status ? NULL : error);
    return status ? status : saved;
}

int verb_run(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    int code = 0;
    return run(&arguments, &code, &error) ? report_error(error) : code;
}
