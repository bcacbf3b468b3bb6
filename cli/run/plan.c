#include "cli/run/plan.h"

#include "support/error.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/text.h"

#include <errno.h>
#include <strings.h>

struct input {
    const char *file;
    cellkeep_format format;
    cellkeep_document *document;
    cellkeep_block *block;
};

static const struct file_type {
    const char *extension;
    cellkeep_format format;
    const char *language;
} file_types[] = {
    {".md", CELLKEEP_FORMAT_MARKDOWN},         {".markdown", CELLKEEP_FORMAT_MARKDOWN},
    {".qmd", CELLKEEP_FORMAT_MARKDOWN},        {".rmd", CELLKEEP_FORMAT_MARKDOWN},
    {".py", CELLKEEP_FORMAT_SCRIPT, "python"}, {".r", CELLKEEP_FORMAT_SCRIPT, "r"},
    {".jl", CELLKEEP_FORMAT_SCRIPT, "julia"},  {".sh", CELLKEEP_FORMAT_SCRIPT, "shell"},
    {".bash", CELLKEEP_FORMAT_SCRIPT, "bash"}, {".ps1", CELLKEEP_FORMAT_SCRIPT, "pwsh"},
};

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static struct file_type type_of(const char *path)
{
    for (size_t i = 0; i < COUNT(file_types); i++)
        if (has_extension(path, file_types[i].extension))
            return file_types[i];
    return (struct file_type){.format = text_equals(path, "-") ? CELLKEEP_FORMAT_MARKDOWN
                                                               : CELLKEEP_FORMAT_SCRIPT};
}

static cellkeep_status read_file(struct input *input, const char *path, const char *language,
                                 cellkeep_error **error)
{
    bool is_stdin = text_equals(path, "-");
    struct file_type type = type_of(path);
    *input = (struct input){.file = is_stdin ? "stdin" : path, .format = type.format};
    AUTO_BUFFER text = BUFFER(CELLKEEP_MAX_DOCUMENT_SIZE);
    if (!(is_stdin ? file_read_all(STDIN_FILENO, &text) : file_read(path, &text)))
        return errno == EFBIG ? fail(error, CELLKEEP_INVALID, "%s is over the limit of %zu MiB",
                                     input->file, text.ceiling / MIB)
                              : fail_errno(error, CELLKEEP_INVALID, "cannot read %s", input->file);
    AUTO(cellkeep_error) *cause = NULL;
    input->document = cellkeep_document_parse(type.format, type.language ? type.language : language,
                                              text.data, text.size, &cause);
    if (!input->document)
        return fail(error, cellkeep_error_status(cause), "%s: %s", input->file,
                    cellkeep_error_message(cause));
    if (!cellkeep_document_count(input->document))
        return fail(error, CELLKEEP_INVALID, "%s %s", input->file,
                    !text.size                              ? "is empty"
                    : type.format == CELLKEEP_FORMAT_SCRIPT ? "has no code"
                                                            : "has no fenced block of code");
    return CELLKEEP_OK;
}

static cellkeep_status read_inputs(struct plan *plan, const struct arguments *arguments,
                                   cellkeep_error **error)
{
    const char *language = NULL;
    for (size_t i = 0; i < arguments->count; i++) {
        const char *name = arguments->items[i].name, *value = arguments->items[i].value;
        if (text_equals(name, "language")) {
            language = value;
        } else if (text_equals(name, "code")) {
            cellkeep_block *block = cellkeep_block_new(language, value, strlen(value), error);
            if (!(plan->inputs[plan->input_count++].block = block))
                return CELLKEEP_INVALID;
        } else if (!name) {
            TRY(read_file(&plan->inputs[plan->input_count++], value,
                          language ? language : arguments_value(arguments, "language"), error));
        }
    }
    return plan->input_count ? CELLKEEP_OK
                             : fail(error, CELLKEEP_INVALID,
                                    "nothing to run: give a file, - for stdin, or -c CODE");
}

static void add_steps(struct buffer *steps, const struct input *input)
{
    if (input->block)
        buffer_append(steps, &(struct step){.block = input->block}, sizeof(struct step));
    for (size_t i = 0; input->document && i < cellkeep_document_count(input->document); i++) {
        struct step step = {.block = cellkeep_document_block(input->document, i),
                            .file = input->file,
                            .line = cellkeep_document_line(input->document, i),
                            .is_fence = input->format == CELLKEEP_FORMAT_MARKDOWN};
        buffer_append(steps, &step, sizeof step);
    }
}

cellkeep_status plan_read(struct plan *plan, const struct arguments *arguments,
                          cellkeep_error **error)
{
    *plan = (struct plan){.inputs = calloc(arguments->count + 1, sizeof *plan->inputs)};
    if (!plan->inputs)
        return fail_memory(error);
    TRY(read_inputs(plan, arguments, error));
    AUTO_BUFFER steps = BUFFER(2 * GIB);
    for (size_t i = 0; i < plan->input_count; i++)
        add_steps(&steps, &plan->inputs[i]);
    plan->count = steps.size / sizeof *plan->steps;
    plan->steps = (struct step *)buffer_take(&steps);
    return plan->steps ? CELLKEEP_OK : fail_memory(error);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->input_count; i++) {
        cellkeep_document_free(plan->inputs[i].document);
        cellkeep_block_free(plan->inputs[i].block);
    }
    free(plan->inputs);
    free(plan->steps);
}
