#include "cli/verbs/doctor_kubernetes.h"

#include "cli/report.h"
#include "support/handles.h"
#include "support/json.h"

#include <string.h>

bool doctor_is_for_kubernetes(const struct arguments *arguments)
{
    return arguments_have(arguments, "kubernetes") || arguments_have(arguments, "kube-context") ||
           arguments_have(arguments, "namespace");
}

static json_t *ask(const struct arguments *arguments, cellkeep_error **error)
{
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    if (!options ||
        cellkeep_options_set_text(options, CELLKEEP_OPTION_KUBE_CONTEXT,
                                  arguments_value(arguments, "kube-context"), error) ||
        cellkeep_options_set_text(options, CELLKEEP_OPTION_NAMESPACE,
                                  arguments_value(arguments, "namespace"), error))
        return NULL;
    AUTO_FREE char *text =
        cellkeep_kubernetes_check(options, arguments_have(arguments, "clear"), error);
    return text ? json_read(text, strlen(text), NULL) : NULL;
}

static json_t *check_cluster(const struct arguments *arguments)
{
    AUTO(cellkeep_error) *error = NULL;
    json_t *report = ask(arguments, &error);
    if (!report)
        return json_pack("{sb ss}", "ok", false, "detail", cellkeep_error_message(error));
    const json_t *missing = json_object_get(report, "missing");
    AUTO_BUFFER detail = BUFFER(16 * KIB);
    buffer_printf(&detail, "%s: version %s, namespace %s", json_text_or(report, "server", ""),
                  json_text_or(report, "version", ""), json_text_or(report, "namespace", ""));
    for (size_t i = 0; i < json_array_size(missing); i++)
        buffer_printf(&detail, "%s%s", i ? ", " : "; you need a Role that allows: ",
                      json_string_value(json_array_get(missing, i)));
    json_object_set_new(report, "ok", json_boolean(!json_array_size(missing)));
    json_object_set_new(report, "detail", json_string(buffer_text(&detail)));
    return report;
}

int doctor_kubernetes(const struct arguments *arguments)
{
    json_t *check = check_cluster(arguments), *leftover;
    json_auto_t *checks = json_pack("{so}", "kubernetes", check);
    bool is_ok = json_is_true(json_object_get(check, "ok"));
    if (arguments_have(arguments, "json")) {
        print_json(checks);
        return !is_ok;
    }
    print_format("%-15s %-5s %s\n", "kubernetes", is_ok ? "ok" : "FAIL",
                 json_text_or(check, "detail", ""));
    size_t index;
    json_array_foreach(json_object_get(check, "leftovers"), index, leftover)
        print_format(arguments_have(arguments, "clear")
                         ? "Removed the leftover Job %s (%s).\n"
                         : "The Job %s (%s) was left behind; --clear removes it.\n",
                     json_text_or(leftover, "name", ""), json_text_or(leftover, "state", ""));
    return !is_ok;
}
