#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "support/handles.h"
#include "support/json.h"

#include <string.h>

static const struct usage usage = {
    "kernels [OPTIONS]",
    "Lists the kernelspecs that --kernel can name. Without --kernel, Python code runs in the\n"
    "bundled kernel; python3 is the stock one, which needs ipykernel but no kernelspec.",
    (const struct flag[]){
        {"python", "PATH", "look in this interpreter's environment too"},
        {"json", NULL, "print a JSON array"},
        {0},
    },
};

int verb_kernels(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    if (!options)
        fail_memory(&error);
    else
        cellkeep_options_set_text(options, CELLKEEP_OPTION_PYTHON,
                                  arguments_value(&arguments, "python"), &error);
    AUTO_FREE char *text = error ? NULL : cellkeep_kernels_list(options, &error);
    if (!text)
        return report_error(error);
    json_auto_t *kernels = json_read(text, strlen(text), NULL);
    if (arguments_have(&arguments, "json"))
        return print_json(kernels), 0;
    if (!json_array_size(kernels))
        report_notice("there are no kernelspecs; 'cellkeep doctor' checks Python's own kernels");
    size_t index;
    json_t *kernel;
    json_array_foreach(kernels, index, kernel)
        print_format("%-16s %-10s %s\n", json_text_or(kernel, "name", ""),
                     json_text_or(kernel, "language", ""),
                     json_text_or(kernel, "error", json_text_or(kernel, "path", "")));
    return 0;
}
