#include "cli/report.h"
#include "cli/signals.h"
#include "cli/verbs/repl/commands.h"
#include "cli/verbs/repl/editor.h"
#include "cli/verbs/verbs.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <signal.h>
#include <stdio.h>

static const struct flag flags[] = {
    {"session", "NAME", "work in a named session, which lives on afterwards"},
    {0},
};

static const struct usage usage = {
    .synopsis = "repl [OPTIONS]",
    .about = "Reads blocks from the terminal and runs them, with no timeout unless one is given.\n"
             "Tab completes, Ctrl-C interrupts, and Ctrl-D leaves. :help lists commands for the "
             "history.",
    .flags = flags,
    .executor_flags = true,
};

enum {
    INDENT_SIZE = 128
};

/* An executor that cannot tell takes each line as a block. */
static bool needs_more(struct driver *driver, const char *code, char indent[INDENT_SIZE])
{
    json_auto_t *answer = driver->kind->query(driver, CELLKEEP_QUERY_IS_COMPLETE, code, 0, NULL);
    const char *offered = json_text_or(answer, "indent", "");
    snprintf(indent, INDENT_SIZE, "%.*s", (int)strspn(offered, " "), offered);
    return text_equals(json_text_or(answer, "status", NULL), "incomplete");
}

static bool is_blank(const struct buffer *code)
{
    return strspn(buffer_text(code), " \t\n") == code->size;
}

/* False at the end of input, which may leave an unfinished block in `code`, or after a signal. */
static bool read_block(struct editor *editor, struct driver *driver, struct buffer *code)
{
    char indent[INDENT_SIZE] = "";
    bool has_line = editor_read(editor, ">>> ", indent, code);
    while (has_line && !is_blank(code) && !commands_is_one(buffer_text(code)) &&
           needs_more(driver, buffer_text(code), indent))
        has_line = buffer_add(code, "\n") && editor_read(editor, "... ", indent, code);
    while (code->size && code->data[code->size - 1] == '\n')
        buffer_resize(code, code->size - 1);
    return has_line && !signals_stopping();
}

/* A person knows what a plain assignment did, but not how many rows a table has lost. */
static void show_changes(const struct view *view, const cellkeep_result *result)
{
    AUTO_FREE char *text = cellkeep_result_changes(result);
    json_auto_t *changes = text ? json_read(text, strlen(text), NULL) : NULL;
    const json_t *first = json_array_get(changes, 0);
    if (view->live && (json_object_get(json_object_get(first, "before"), "shape") ||
                       json_object_get(json_object_get(first, "after"), "shape"))) {
        AUTO_FREE char *line =
            text_format("\033[2m[step %zu; %s]\033[0m", cellkeep_result_index(result),
                        cellkeep_result_changes_summary(result));
        view_text(line ? line : "");
    }
}

static cellkeep_status run_block(struct driver *driver, const struct buffer *code,
                                 cellkeep_error **error)
{
    if (code->failed)
        return fail(error, CELLKEEP_INVALID, "the block is over the limit of %zu MiB",
                    code->ceiling / MIB);
    if (commands_is_one(code->data)) {
        commands_run(driver, code->data);
        return CELLKEEP_OK;
    }
    AUTO(cellkeep_block) *block = cellkeep_block_new(NULL, code->data, code->size, error);
    AUTO(cellkeep_result) *result = block ? driver->kind->execute(driver, block, error) : NULL;
    if (!result)
        return cellkeep_error_status(*error);
    view_result(driver->view, result);
    show_changes(driver->view, result);
    driver_note_files(driver, result);
    driver_warn_of_files(driver);
    return CELLKEEP_OK;
}

static int converse(struct editor *editor, struct driver *driver)
{
    bool is_interactive = isatty(STDIN_FILENO);
    if (is_interactive)
        signals_be_patient();
    for (bool more = true; more && !signals_stopping();) {
        AUTO_BUFFER code = BUFFER(CELLKEEP_MAX_CODE_SIZE);
        more = read_block(editor, driver, &code) || signals_stopping() == SIGINT;
        if (is_interactive && (!more || signals_stopping()))
            print_bytes("\n", 1);
        if (text_among(code.data, "exit exit() quit quit() q()") && !signals_stopping())
            break;
        if (!is_blank(&code) && !signals_stopping() && (more || !is_interactive)) {
            AUTO(cellkeep_error) *error = NULL;
            editor_remember(editor, code.data);
            cellkeep_status status = run_block(driver, &code, &error);
            if (status == CELLKEEP_INVALID || status == CELLKEEP_CANCELLED)
                report_notice("%s", cellkeep_error_message(error));
            else if (status)
                return report_error(error);
        }
        if (is_interactive)
            signals_forgive_interrupt();
    }
    return 0;
}

static cellkeep_status set_defaults(cellkeep_options *options, cellkeep_error **error)
{
    if (!cellkeep_options_is_set(options, CELLKEEP_OPTION_TIMEOUT))
        TRY(cellkeep_options_set_number(options, CELLKEEP_OPTION_TIMEOUT, 0, error));
    if (!cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_INPUT))
        TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_ALLOW_INPUT, true, error));
    return CELLKEEP_OK;
}

int verb_repl(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    if (set_defaults(arguments.options, &error))
        return report_error(error);
    signals_catch();
    AUTO_VIEW view = view_new(false);
    AUTO(driver) *driver = driver_open(&arguments, &view, JOIN_IN_TURN, &error);
    if (!driver)
        return report_error(error);
    driver->keeps_record = true;
    AUTO(editor) *editor = editor_new(driver);
    if (!editor)
        return fail_memory(&error), report_error(error);
    return converse(editor, driver);
}
