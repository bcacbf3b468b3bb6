#include "executors/runners/python.h"
#include "kernel_client/kernelspec.h"
#include "support/handles.h"
#include "support/json.h"

#include <string.h>

/* Prints the folder that stands for the stock kernel, or fails. Importing it would be slow. */
static const char stock_probe[] =
    "import importlib.util, os, sys\n"
    "package = os.path.dirname(importlib.util.find_spec('ipykernel').origin)\n"
    "installed = os.path.join(sys.prefix, 'share', 'jupyter', 'kernels', 'python3')\n"
    "print(installed if os.path.isdir(installed) else os.path.join(package, 'resources'))\n";

static json_t *describe_spec(const char *name, const char *folder)
{
    AUTO(cellkeep_error) *fault = NULL;
    json_auto_t *spec = kernelspec_read(folder, &fault);
    return json_pack("{ss ss ss ss ss?}", "name", name, "display_name",
                     json_text_or(spec, "display_name", name), "language",
                     json_text_or(spec, "language", ""), "path", folder, "error",
                     fault ? cellkeep_error_message(fault) : NULL);
}

/* NULL if that interpreter has no ipykernel. */
static json_t *describe_stock(const char *python)
{
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    if (!options || cellkeep_options_set_text(options, CELLKEEP_OPTION_PYTHON, python, NULL) ||
        cellkeep_options_set_text(options, CELLKEEP_OPTION_EXECUTOR, "command", NULL) ||
        cellkeep_options_set_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, NULL))
        return NULL;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, NULL);
    AUTO(cellkeep_result) *result = executor && !cellkeep_executor_start(executor, NULL)
                                        ? cellkeep_executor_run(executor, stock_probe, NULL)
                                        : NULL;
    if (!result || cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK)
        return NULL;
    /* Warnings from the interpreter's start come before the last line. */
    const char *output = cellkeep_result_output(result, NULL), *line = output;
    for (const char *end; (end = strchr(line, '\n')) && end[1];)
        line = end + 1;
    return json_pack("{ss ss ss ss% sn}", "name", "python3", "display_name", "Python 3 (ipykernel)",
                     "language", "python", "path", line, strcspn(line, "\n"), "error");
}

/* What --kernel python3 would start, which a kernelspec of another Python's is not. May be NULL. */
static json_t *describe_python3(const cellkeep_options *options, const json_t *pythons)
{
    json_auto_t *folders = kernelspec_own_folders();
    json_auto_t *own = kernelspec_scan(folders);
    const char *folder = json_text_or(own, "python3", NULL);
    if (folder && !python_is_chosen(options))
        return describe_spec("python3", folder);
    json_t *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(pythons); i++)
        found = describe_stock(json_string_value(json_array_get(pythons, i)));
    return found;
}

char *cellkeep_kernels_list(const cellkeep_options *options, cellkeep_error **error)
{
    json_auto_t *pythons = python_candidates(options, error);
    if (!pythons)
        return NULL;
    AUTO_FREE char *prefix = python_sys_prefix(json_string_value(json_array_get(pythons, 0)));
    json_auto_t *folders = kernelspec_folders(prefix);
    json_auto_t *specs = kernelspec_scan(folders);
    json_auto_t *kernels = json_object();
    const char *name;
    json_t *folder;
    json_object_del(specs, "python3");
    json_object_foreach(specs, name, folder)
        json_object_set_new(kernels, name, describe_spec(name, json_string_value(folder)));
    json_object_set_new(kernels, "python3", describe_python3(options, pythons));
    json_auto_t *list = json_array();
    AUTO_FREE const char **names = json_sorted_keys(kernels);
    if (!names)
        return fail_memory(error), NULL;
    for (size_t i = 0; names[i]; i++)
        json_array_append(list, json_object_get(kernels, names[i]));
    char *text = json_to_text(list);
    if (!text)
        fail_memory(error);
    return text;
}
