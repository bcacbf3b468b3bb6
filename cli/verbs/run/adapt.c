#include "cli/verbs/run/adapt.h"

#include "cli/report.h"
#include "support/error.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <strings.h>

/* The name of the first kernelspec on this machine that has `value` for `key`, or NULL. */
static char *find_kernel(const cellkeep_options *options, const char *key, const char *value)
{
    AUTO_FREE char *list = cellkeep_options_place_is(options, CELLKEEP_PLACE_CONTAINER)
                               ? NULL
                               : cellkeep_kernels_list(options, NULL);
    json_auto_t *kernels = list ? json_read(list, strlen(list), NULL) : NULL;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (strcasecmp(json_text_or(kernel, key, ""), value) == 0)
            return strdup(json_text_or(kernel, "name", ""));
    }
    return NULL;
}

/* Whether the options already give the kernel that a file asks for, or overrule it. */
static bool is_settled(const cellkeep_options *options, const char *name, const char *language)
{
    bool is_python = !language || strncasecmp(language, "python", strlen("python")) == 0;
    return cellkeep_options_is_set(options, CELLKEEP_OPTION_KERNEL) ||
           text_equals(cellkeep_options_text(options, CELLKEEP_OPTION_EXECUTOR), "command") ||
           (is_python && (!name || text_among(name, "python python3") ||
                          cellkeep_options_is_set(options, CELLKEEP_OPTION_PYTHON)));
}

static cellkeep_status choose_kernel(const cellkeep_notebook *notebook, cellkeep_options *options,
                                     cellkeep_error **error)
{
    const char *name = cellkeep_notebook_kernel(notebook);
    const char *language = cellkeep_notebook_language(notebook);
    if (is_settled(options, name, language))
        return CELLKEEP_OK;
    AUTO_FREE char *found = name ? NULL : find_kernel(options, "language", language);
    if (!name && !found)
        return fail(error, CELLKEEP_INVALID,
                    "the notebook is in %s and names no kernel; give one with --kernel", language);
    return cellkeep_options_set_text(options, CELLKEEP_OPTION_KERNEL, name ? name : found, error);
}

static cellkeep_status work_beside(const char *path, cellkeep_options *options,
                                   cellkeep_error **error)
{
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) ||
        cellkeep_options_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR))
        return CELLKEEP_OK;
    AUTO_FREE char *folder = path_folder(path);
    return folder ? cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, folder, error)
                  : fail_memory(error);
}

cellkeep_status adapt_to_notebook(const struct input *input, const struct arguments *arguments,
                                  cellkeep_error **error)
{
    cellkeep_options *options = arguments->options;
    if (!input || cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE))
        return CELLKEEP_OK;
    TRY(choose_kernel(input->notebook, options, error));
    /* A run that ends at its first crash would pay for a checkpoint at each cell and use none. */
    if (!arguments_have(arguments, "keep-going") && !arguments_have(arguments, "checkpoints") &&
        !cellkeep_options_flag(options, CELLKEEP_OPTION_ATOMIC))
        TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_CHECKPOINTS, false, error));
    return work_beside(input->name, options, error);
}

/* Unlike a notebook, a document whose kernel is missing here may still have blocks that run. */
static cellkeep_status prefer_kernel(const struct input *input, cellkeep_options *options,
                                     cellkeep_error **error)
{
    const char *name = cellkeep_document_kernel(input->document);
    const char *language = cellkeep_document_language(input->document);
    if (is_settled(options, name, language))
        return CELLKEEP_OK;
    AUTO_FREE char *found = name ? find_kernel(options, "name", name) : NULL;
    if (name && !found)
        report_notice("%s asks for the kernel '%s', which was not found; --kernel names another",
                      input->name, name);
    if (!found && !is_settled(options, NULL, language) &&
        !(found = find_kernel(options, "language", language)))
        report_notice("%s is in %s, for which no kernel was found; --kernel names one", input->name,
                      language);
    return found ? cellkeep_options_set_text(options, CELLKEEP_OPTION_KERNEL, found, error)
                 : CELLKEEP_OK;
}

cellkeep_status adapt_to_document(const struct plan *plan, cellkeep_options *options,
                                  cellkeep_error **error)
{
    const struct input *input = plan->inputs, *end = input + plan->input_count;
    while (input < end && !input->document)
        input++;
    if (input == end || plan_first_notebook(plan) ||
        cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE))
        return CELLKEEP_OK;
    TRY(prefer_kernel(input, options, error));
    return cellkeep_document_format(input->document) == CELLKEEP_FORMAT_QUARTO && !input->is_stdin
               ? work_beside(input->name, options, error)
               : CELLKEEP_OK;
}
