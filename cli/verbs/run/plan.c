#include "cli/verbs/run/plan.h"

#include "cli/report.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <strings.h>

static const struct file_type {
    const char *extension;
    cellkeep_format format;
    const char *language;
} file_types[] = {
    {".md", CELLKEEP_FORMAT_MARKDOWN},         {".markdown", CELLKEEP_FORMAT_MARKDOWN},
    {".qmd", CELLKEEP_FORMAT_QUARTO},          {".rmd", CELLKEEP_FORMAT_QUARTO},
    {".py", CELLKEEP_FORMAT_SCRIPT, "python"}, {".r", CELLKEEP_FORMAT_SCRIPT, "r"},
    {".jl", CELLKEEP_FORMAT_SCRIPT, "julia"},  {".sh", CELLKEEP_FORMAT_SCRIPT, "shell"},
    {".bash", CELLKEEP_FORMAT_SCRIPT, "bash"}, {".ps1", CELLKEEP_FORMAT_SCRIPT, "pwsh"},
};

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static struct file_type type_of(const char *path, const char *language)
{
    for (size_t i = 0; i < COUNT(file_types); i++)
        if (has_extension(path, file_types[i].extension))
            return file_types[i];
    if (!text_equals(path, "-"))
        return (struct file_type){.format = CELLKEEP_FORMAT_SCRIPT};
    /* Without -l, a reply that has no code must not be run as code. */
    return (struct file_type){.format =
                                  language ? CELLKEEP_FORMAT_DETECT : CELLKEEP_FORMAT_MARKDOWN};
}

/* Takes over the block. If that is NULL, `error` has been set. */
static cellkeep_status add_step(struct plan *plan, cellkeep_block *block, size_t index,
                                cellkeep_error **error)
{
    if (!block)
        return CELLKEEP_INVALID;
    struct step step = {&plan->inputs[plan->input_count - 1], block, index};
    if (!buffer_append(&plan->room, &step, sizeof step))
        return cellkeep_block_free(block), fail_memory(error);
    plan->steps = (struct step *)plan->room.data;
    plan->count++;
    return CELLKEEP_OK;
}

/* Quarto takes settings from files in the folders above a document, and cellkeep does not. */
static void tell_of_project(const char *path)
{
    static const char *const names[] = {"_metadata.yml", "_quarto.yml"};
    AUTO_FREE char *folder = realpath(path, NULL);
    for (char *slash; folder && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        for (size_t i = 0; i < COUNT(names); i++) {
            AUTO_FREE char *file = text_format("%s/%s", folder, names[i]);
            AUTO_BUFFER text = BUFFER(MIB);
            if (file && file_read(file, &text) && strstr(buffer_text(&text), "eval:"))
                report_notice("%s: the eval in %s is not applied; only the document's own is", path,
                              file);
        }
    }
}

static cellkeep_status read_document(struct plan *plan, struct input *input, struct file_type type,
                                     const struct buffer *text, cellkeep_error **error)
{
    input->document =
        cellkeep_document_parse(type.format, type.language, text->data, text->size, error);
    if (!input->document)
        return CELLKEEP_INVALID;
    input->is_markdown = cellkeep_document_format(input->document) != CELLKEEP_FORMAT_SCRIPT;
    if (type.format == CELLKEEP_FORMAT_QUARTO)
        tell_of_project(input->name);
    size_t notices = 0, line;
    for (const char *notice; (notice = cellkeep_document_notice(input->document, notices, &line));
         notices++)
        report_notice("%s:%zu: %s", input->name, line, notice);
    size_t count = cellkeep_document_count(input->document), size;
    for (size_t i = 0; i < count; i++) {
        const cellkeep_block *block = cellkeep_document_block(input->document, i);
        const char *code = cellkeep_block_code(block, &size);
        TRY(add_step(plan, cellkeep_block_new(cellkeep_block_language(block), code, size, error), i,
                     error));
    }
    if (count)
        return CELLKEEP_OK;
    if (notices || !input->is_markdown)
        return fail(error, CELLKEEP_INVALID, "it has no code%s", notices ? " left to run" : "");
    return fail(error, CELLKEEP_INVALID, "it has no fenced block of code%s",
                input->is_stdin && !type.language ? "; -l LANG runs plain code" : "");
}

/* A value is JSON, or Python's word for a constant, or else text as it stands. */
static cellkeep_status set_parameter(cellkeep_notebook *notebook, const char *setting,
                                     cellkeep_error **error)
{
    const char *equals = strchr(setting, '=');
    if (!equals)
        return fail(error, CELLKEEP_INVALID, "-p takes NAME=VALUE, not '%s'", setting);
    AUTO_FREE char *name = strndup(setting, (size_t)(equals - setting));
    const char *value = equals + 1;
    const char *json = text_equals(value, "True")    ? "true"
                       : text_equals(value, "False") ? "false"
                       : text_equals(value, "None")  ? "null"
                                                     : value;
    if (!name)
        return fail_memory(error);
    if (cellkeep_notebook_set_parameter(notebook, name, json, NULL) == CELLKEEP_OK)
        return CELLKEEP_OK;
    json_auto_t *text = json_string(value);
    AUTO_FREE char *quoted = json_to_text(text);
    return quoted
               ? cellkeep_notebook_set_parameter(notebook, name, quoted, error)
               : fail(error, CELLKEEP_INVALID, "the value of the parameter %s is not UTF-8", name);
}

static cellkeep_status set_parameters(const struct input *input, const struct arguments *arguments,
                                      cellkeep_error **error)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (text_equals(arguments->items[i].name, "parameter"))
            TRY(set_parameter(input->notebook, arguments->items[i].value, error));
    bool has_place = !arguments_have(arguments, "parameter");
    for (size_t i = 0; !has_place && i < cellkeep_notebook_count(input->notebook); i++)
        has_place = cellkeep_notebook_has_tag(input->notebook, i, "parameters");
    if (!has_place)
        report_notice("%s has no cell tagged 'parameters', so its own values may override yours",
                      input->name);
    return CELLKEEP_OK;
}

static cellkeep_status read_notebook(struct plan *plan, struct input *input,
                                     const struct arguments *arguments, const struct buffer *text,
                                     cellkeep_error **error)
{
    if (!(input->notebook = cellkeep_notebook_parse(text->data, text->size, error)))
        return CELLKEEP_INVALID;
    TRY(set_parameters(input, arguments, error));
    size_t before = plan->count;
    for (size_t i = 0; i < cellkeep_notebook_count(input->notebook); i++) {
        AUTO(cellkeep_error) *cause = NULL;
        if (cellkeep_notebook_is_runnable(input->notebook, i) &&
            add_step(plan, cellkeep_notebook_make_block(input->notebook, i, &cause), i, &cause))
            return fail(error, CELLKEEP_INVALID, "cell %zu: %s", i + 1,
                        cellkeep_error_message(cause));
    }
    return plan->count > before ? CELLKEEP_OK
                                : fail(error, CELLKEEP_INVALID, "it has no code cell to run");
}

static cellkeep_status read_file(struct plan *plan, const struct arguments *arguments,
                                 const char *path, const char *language, cellkeep_error **error)
{
    struct input *input = &plan->inputs[plan->input_count++];
    bool is_stdin = input->is_stdin = text_equals(path, "-");
    input->name = is_stdin ? "stdin" : path;
    AUTO_BUFFER text = BUFFER(CELLKEEP_MAX_DOCUMENT_SIZE);
    if (!(is_stdin ? file_read_all(STDIN_FILENO, &text) : file_read(path, &text)))
        return errno == EFBIG ? fail(error, CELLKEEP_INVALID, "%s is over the limit of %zu MiB",
                                     input->name, text.ceiling / MIB)
                              : fail_errno(error, CELLKEEP_INVALID, "cannot read %s", input->name);
    if (!text.size)
        return fail(error, CELLKEEP_INVALID, "%s is empty", input->name);
    struct file_type type = type_of(path, language);
    type.language = type.language ? type.language : language;
    AUTO(cellkeep_error) *cause = NULL;
    if (has_extension(path, ".ipynb") ? read_notebook(plan, input, arguments, &text, &cause)
                                      : read_document(plan, input, type, &text, &cause))
        return fail(error, cellkeep_error_status(cause), "%s: %s", input->name,
                    cellkeep_error_message(cause));
    return CELLKEEP_OK;
}

const struct input *plan_first_notebook(const struct plan *plan)
{
    for (size_t i = 0; i < plan->input_count; i++)
        if (plan->inputs[i].notebook)
            return &plan->inputs[i];
    return NULL;
}

cellkeep_status plan_read(struct plan *plan, const struct arguments *arguments,
                          cellkeep_error **error)
{
    *plan = (struct plan){.room = BUFFER(2 * GIB),
                          .inputs = calloc(arguments->count + 1, sizeof *plan->inputs)};
    if (!plan->inputs)
        return fail_memory(error);
    const char *language = NULL;
    for (size_t i = 0; i < arguments->count; i++) {
        const char *name = arguments->items[i].name, *value = arguments->items[i].value;
        if (text_equals(name, "language")) {
            language = value;
        } else if (text_equals(name, "code")) {
            plan->input_count++;
            TRY(add_step(plan, cellkeep_block_new(language, value, strlen(value), error), 0,
                         error));
        } else if (!name) {
            TRY(read_file(plan, arguments, value,
                          language ? language : arguments_value(arguments, "language"), error));
        }
    }
    if (!plan->count)
        return fail(error, CELLKEEP_INVALID,
                    "nothing to run: give a file, - for stdin, or -c CODE");
    if (arguments_have(arguments, "parameter") && !plan_first_notebook(plan))
        return fail(error, CELLKEEP_INVALID, "-p sets a notebook's parameters, and none is given");
    return CELLKEEP_OK;
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        cellkeep_block_free(plan->steps[i].block);
    for (size_t i = 0; i < plan->input_count; i++) {
        cellkeep_document_free(plan->inputs[i].document);
        cellkeep_notebook_free(plan->inputs[i].notebook);
    }
    free(plan->inputs);
    buffer_free(&plan->room);
}

bool step_may_fail(const struct step *step)
{
    const struct input *input = step->input;
    return (input->document && cellkeep_document_may_fail(input->document, step->index)) ||
           (input->notebook &&
            cellkeep_notebook_has_tag(input->notebook, step->index, "raises-exception"));
}
