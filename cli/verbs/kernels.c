#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/verbs/verbs.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

static const struct usage usage = {
    "kernels [install] [OPTIONS]",
    "Lists the kernelspecs that --kernel can name. Without --kernel, Python code runs in the\n"
    "bundled kernel; python3 is the stock one, which needs ipykernel but no kernelspec.\n\n"
    "'kernels install' registers the bundled kernel as a kernelspec, so that JupyterLab and VS "
    "Code\n"
    "restore variables after a crash.",
    (const struct flag[]){
        {"python", "PATH", "look in this interpreter's environment too; install for it"},
        {"name", "NAME", "install under this name (cellkeep)"},
        {"prefix", "DIR", "install in DIR/share/jupyter, not for this user"},
        {"checkpoint-memory", "BYTES",
         "install a kernel that takes no checkpoint of a larger session"},
        {"json", NULL, "print JSON"},
        {0},
    },
    .most_operands = 1,
};

static int install(const struct arguments *arguments, cellkeep_options *options)
{
    AUTO(cellkeep_error) *error = NULL;
    const char *budget = arguments_value(arguments, "checkpoint-memory");
    if (budget && cellkeep_options_parse(options, "checkpoint-memory", budget, &error))
        return report_error(error);
    AUTO_FREE char *text = cellkeep_kernels_install(options, arguments_value(arguments, "name"),
                                                    arguments_value(arguments, "prefix"), &error);
    if (!text)
        return report_error(error);
    json_auto_t *answer = json_read(text, strlen(text), NULL);
    if (arguments_have(arguments, "json"))
        print_json(answer);
    else
        print_format("Installed the kernel %s in %s, for %s.\n", json_text_or(answer, "name", ""),
                     json_text_or(answer, "path", ""), json_text_or(answer, "python", ""));
    return 0;
}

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
    const char *verb = arguments_operand(&arguments, 0);
    if (verb && !text_equals(verb, "install"))
        return report_usage("only 'install' can follow 'kernels', not '%s'", verb);
    if (verb)
        return error ? report_error(error) : install(&arguments, options);
    if (arguments_have(&arguments, "name") || arguments_have(&arguments, "prefix") ||
        arguments_have(&arguments, "checkpoint-memory"))
        return report_usage("--name, --prefix and --checkpoint-memory go with 'kernels install'");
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
