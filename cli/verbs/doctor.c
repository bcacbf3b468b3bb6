#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/verbs/doctor_cache.h"
#include "cli/verbs/doctor_kubernetes.h"
#include "cli/verbs/doctor_sandbox.h"
#include "cli/verbs/verbs.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

static const struct usage usage = {
    "doctor [OPTIONS]",
    "Runs a block in each of Python's kernels, makes a sandbox, asks the Docker engine for\n"
    "containers that were left behind, and says what mends a failure. It exits with 1 if the\n"
    "default kernel fails, or if the sandbox or Docker does and was asked for.",
    (const struct flag[]){
        {"python", "PATH", "check this interpreter or environment"},
        {"sandbox", NULL, "count a sandbox that cannot be made as a failure"},
        {"docker", NULL, "count a missing Docker engine as a failure"},
        {"kubernetes", NULL, "check a cluster instead: access, and what was left behind"},
        {"kube-context", "NAME", "that cluster's context in the kubeconfig"},
        {"namespace", "NAME", "its namespace"},
        {"clear", NULL, "remove the containers that were left behind"},
        {"prune-outputs", "DAYS", "remove saved outputs that are older, unless their run goes on"},
        {"json", NULL, "print one JSON object"},
        {0},
    },
};

static const char version_code[] =
    "import sys, IPython\n"
    "print('Python', sys.version.split()[0], 'and IPython', IPython.__version__, end='')";

static json_t *failed(const char *message)
{
    return json_pack("{sb ss}", "ok", false, "detail", message);
}

static json_t *check_kernel(const char *python, const char *kernel)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    if (!options || cellkeep_options_set_text(options, CELLKEEP_OPTION_PYTHON, python, &error) ||
        cellkeep_options_set_text(options, CELLKEEP_OPTION_KERNEL, kernel, &error) ||
        cellkeep_options_set_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, &error))
        return failed(cellkeep_error_message(error));
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, &error);
    signals_watch(executor);
    AUTO(cellkeep_result) *result =
        executor && !signals_stopping() && !cellkeep_executor_start(executor, &error)
            ? cellkeep_executor_run(executor, version_code, &error)
            : NULL;
    signals_watch(NULL);
    if (!result || cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK)
        return failed(result ? cellkeep_result_output(result, NULL)
                             : cellkeep_error_message(error));
    AUTO_FREE char *text = cellkeep_executor_describe(executor);
    json_auto_t *about = text ? json_read(text, strlen(text), NULL) : NULL;
    bool fell_back = !kernel && !json_is_true(json_object_get(about, "checkpoints"));
    return json_pack("{sb so}", "ok", true, "detail",
                     json_sprintf("%s: %s%s", json_text_or(about, "python", ""),
                                  cellkeep_result_output(result, NULL),
                                  fell_back ? "; the bundled kernel cannot run there, so there are "
                                              "no checkpoints"
                                            : ""));
}

static bool lacks_stock_kernel(const char *python)
{
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    if (!options || cellkeep_options_set_text(options, CELLKEEP_OPTION_PYTHON, python, NULL))
        return false;
    AUTO_FREE char *text = cellkeep_kernels_list(options, NULL);
    json_auto_t *kernels = text ? json_read(text, strlen(text), NULL) : NULL;
    for (size_t i = 0; i < json_array_size(kernels); i++)
        if (text_equals(json_text_or(json_array_get(kernels, i), "name", NULL), "python3"))
            return false;
    return kernels;
}

/* The bundled kernel needs no ipykernel, so only one that is there and broken is a failure. */
static json_t *check_stock_kernel(const char *python)
{
    if (!lacks_stock_kernel(python))
        return check_kernel(python, "python3");
    json_t *check = failed("ipykernel is not installed; only --kernel python3 needs it");
    json_object_set_new(check, "optional", json_true());
    return check;
}

static json_t *check_docker(bool clear)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO_FREE char *text = cellkeep_docker_check(clear, &error);
    if (!text)
        return failed(cellkeep_error_message(error));
    json_t *report = json_read(text, strlen(text), NULL);
    json_object_set_new(report, "ok", json_true());
    json_object_set_new(
        report, "detail",
        json_sprintf("%s: version %s, API %s%s", json_text_or(report, "endpoint", ""),
                     json_text_or(report, "version", ""), json_text_or(report, "api_version", ""),
                     json_is_true(json_object_get(report, "rootless")) ? ", rootless" : ""));
    return report;
}

static bool passed(const json_t *checks, const char *name)
{
    return json_is_true(json_object_get(json_object_get(checks, name), "ok"));
}

/* False if it failed and is needed. */
static bool add_check(json_t *checks, const char *name, json_t *check, bool is_needed)
{
    json_object_set_new(checks, name, check);
    if (!is_needed && !passed(checks, name))
        json_object_set_new(json_object_get(checks, name), "optional", json_true());
    return !is_needed || passed(checks, name);
}

static const char *verdict(const json_t *checks, const char *name)
{
    if (passed(checks, name))
        return "ok";
    return json_object_get(json_object_get(checks, name), "optional") ? "n/a" : "FAIL";
}

static void print_checks(json_t *checks, bool cleared)
{
    const char *name;
    json_t *check, *leftover;
    json_object_foreach(checks, name, check)
        print_format("%-15s %-5s %s\n", name, verdict(checks, name),
                     json_text_or(check, "detail", ""));
    size_t index;
    json_array_foreach(json_object_get(json_object_get(checks, "docker"), "leftovers"), index,
                       leftover)
        print_format(cleared ? "Removed the leftover container %s (%s).\n"
                             : "The container %s (%s) was left behind; --clear removes it.\n",
                     json_text_or(leftover, "name", ""), json_text_or(leftover, "state", ""));
}

int verb_doctor(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    if (doctor_is_for_kubernetes(&arguments))
        return doctor_kubernetes(&arguments);
    const char *python = arguments_value(&arguments, "python");
    bool clear = arguments_have(&arguments, "clear");
    AUTO(cellkeep_error) *error = NULL;
    double days;
    if (cache_read_days(arguments_value(&arguments, "prune-outputs"), &days, &error))
        return report_error(error);
    json_auto_t *checks = json_object();
    signals_catch();
    bool is_well = add_check(checks, "default_kernel", check_kernel(python, NULL), true);
    json_object_set_new(checks, "stock_kernel", check_stock_kernel(python));
    if (signals_stopping())
        return EXIT_FAILURE;
    is_well &=
        add_check(checks, "sandbox", doctor_sandbox(python), arguments_have(&arguments, "sandbox"));
    is_well &= add_check(checks, "docker", check_docker(clear),
                         clear || arguments_have(&arguments, "docker"));
    json_object_set_new(checks, "output_cache", cache_check(days));
    if (arguments_have(&arguments, "json"))
        print_json(checks);
    else
        print_checks(checks, clear);
    if (days >= 0 && !passed(checks, "output_cache"))
        return EXIT_FAILURE;
    return is_well ? 0 : EXIT_FAILURE;
}
