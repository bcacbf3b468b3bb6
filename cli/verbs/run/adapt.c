#include "cli/verbs/run/adapt.h"

#include "support/error.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <strings.h>

static cellkeep_status choose_kernel_for(const char *language, cellkeep_options *options,
                                         cellkeep_error **error)
{
    AUTO_FREE char *list = cellkeep_options_flag(options, CELLKEEP_OPTION_DOCKER)
                               ? NULL
                               : cellkeep_kernels_list(options, NULL);
    json_auto_t *kernels = list ? json_read(list, strlen(list), NULL) : NULL;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (strcasecmp(json_text_or(kernel, "language", ""), language) == 0)
            return cellkeep_options_set_text(options, CELLKEEP_OPTION_KERNEL,
                                             json_text_or(kernel, "name", NULL), error);
    }
    return fail(error, CELLKEEP_INVALID,
                "the notebook is in %s and names no kernel; give one with --kernel", language);
}

static cellkeep_status choose_kernel(const cellkeep_notebook *notebook, cellkeep_options *options,
                                     cellkeep_error **error)
{
    const char *name = cellkeep_notebook_kernel(notebook);
    const char *language = cellkeep_notebook_language(notebook);
    bool is_python = !language || strncasecmp(language, "python", strlen("python")) == 0;
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_KERNEL) ||
        text_equals(cellkeep_options_text(options, CELLKEEP_OPTION_EXECUTOR), "command") ||
        (is_python && (!name || text_among(name, "python python3") ||
                       cellkeep_options_is_set(options, CELLKEEP_OPTION_PYTHON))))
        return CELLKEEP_OK;
    return name ? cellkeep_options_set_text(options, CELLKEEP_OPTION_KERNEL, name, error)
                : choose_kernel_for(language, options, error);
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
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) ||
        cellkeep_options_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR))
        return CELLKEEP_OK;
    AUTO_FREE char *folder = path_folder(input->name);
    return folder ? cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, folder, error)
                  : fail_memory(error);
}
