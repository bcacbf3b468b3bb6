#include "executors/runners/python.h"
#include "kernel_client/kernelspec.h"
#include "support/handles.h"
#include "support/json.h"

static json_t *describe_spec(const char *name, const char *folder)
{
    AUTO(cellkeep_error) *fault = NULL;
    json_auto_t *spec = kernelspec_read(folder, &fault);
    return json_pack("{ss ss ss ss ss?}", "name", name, "display_name",
                     json_text_or(spec, "display_name", name), "language",
                     json_text_or(spec, "language", ""), "path", folder, "error",
                     fault ? cellkeep_error_message(fault) : NULL);
}

char *cellkeep_kernels_list(const cellkeep_options *options, cellkeep_error **error)
{
    json_auto_t *pythons = python_candidates(options, error);
    if (!pythons)
        return NULL;
    AUTO_FREE char *prefix = python_prefix(json_string_value(json_array_get(pythons, 0)));
    json_auto_t *folders = kernelspec_folders(prefix, false);
    json_auto_t *specs = kernelspec_scan(folders);
    json_auto_t *list = json_array();
    AUTO_FREE const char **names = json_sorted_keys(specs);
    if (!names)
        return fail_memory(error), NULL;
    for (size_t i = 0; names[i]; i++)
        json_array_append_new(list, describe_spec(names[i], json_text_or(specs, names[i], "")));
    char *text = json_to_text(list);
    if (!text)
        fail_memory(error);
    return text;
}
