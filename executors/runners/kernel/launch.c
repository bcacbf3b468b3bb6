#include "executors/runners/kernel/launch.h"

#include "executors/runners/kernel/bundle.h"
#include "executors/runners/python.h"
#include "kernel_client/kernelspec.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>
#include <strings.h>

bool launch_needs_spec(const cellkeep_options *options)
{
    const char *name = cellkeep_options_text(options, CELLKEEP_OPTION_KERNEL);
    return name && strcasecmp(name, "python3") != 0;
}

const char *launch_python(const struct launch *launch)
{
    return json_string_value(json_array_get(launch->pythons, launch->python));
}

bool launch_is_r(const struct launch *launch)
{
    return strcasecmp(json_text_or(launch->spec, "language", ""), "r") == 0;
}

/* For python3, only a kernelspec that the user set up comes before the search for an interpreter.
 */
static cellkeep_status find_spec(struct launch *launch, const cellkeep_options *options,
                                 cellkeep_error **error)
{
    AUTO_FREE char *name = strdup(cellkeep_options_text(options, CELLKEEP_OPTION_KERNEL));
    for (char *letter = name; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    bool required = launch_needs_spec(options);
    AUTO_FREE char *prefix = python_sys_prefix(launch_python(launch));
    json_auto_t *folders = required ? kernelspec_folders(prefix) : kernelspec_own_folders();
    json_auto_t *specs = kernelspec_scan(folders);
    const char *folder = json_text_or(specs, name, NULL), *other;
    if (folder && (required || !python_is_chosen(options)))
        return (launch->spec = kernelspec_read(folder, error)) ? CELLKEEP_OK : CELLKEEP_UNAVAILABLE;
    if (!required)
        return CELLKEEP_OK;
    AUTO_BUFFER known = BUFFER(KIB);
    json_t *ignored;
    json_object_foreach(specs, other, ignored)
        if (!text_equals(other, "python3"))
            buffer_printf(&known, ", %s", other);
    return fail(error, CELLKEEP_UNAVAILABLE,
                "there is no kernel named '%s'; there are python3%s (see `cellkeep kernels`)",
                cellkeep_options_text(options, CELLKEEP_OPTION_KERNEL), buffer_text(&known));
}

cellkeep_status launch_plan(struct launch *launch, const cellkeep_options *options, json_t *spec,
                            cellkeep_error **error)
{
    bool named = cellkeep_options_is_set(options, CELLKEEP_OPTION_KERNEL);
    launch_free(launch);
    launch->spec = json_incref(spec);
    if (!(launch->pythons = python_candidates(options, error)))
        return CELLKEEP_UNAVAILABLE;
    if (named && place_would_have_our_programs(options))
        TRY(find_spec(launch, options, error));
    launch->kind = launch->spec ? LAUNCH_SPEC : named ? LAUNCH_STOCK : LAUNCH_BUNDLED;
    if (!launch->spec && !launch_python(launch))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "there is no Python on PATH; install one (apt install python3-ipykernel), or "
                    "name one with --python");
    return CELLKEEP_OK;
}

cellkeep_status launch_put_files(const struct launch *launch, struct place *place,
                                 cellkeep_error **error)
{
    workspace_begin_files(place_workspace(place));
    for (const struct embedded_file *file = embedded_files;
         launch->kind == LAUNCH_BUNDLED && file->name; file++) {
        if (!bundle_name(file))
            continue;
        AUTO_FREE char *path = text_format(BUNDLE_FOLDER "/%s", bundle_name(file));
        if (!path)
            return fail_memory(error);
        workspace_put_file(place_workspace(place), RUN_FOLDER, path, FILE_HELPER, file->data,
                           embedded_size(file));
    }
    struct kernel_needs needs = {
        .can_encrypt = !launch->spec || kernelspec_supports_curve(launch->spec),
        .needs_ports = launch->needs_ports,
    };
    return place_connect_kernel(place, needs, error);
}

static void bundled_argv(json_t *argv, const struct launch *launch, const struct runner *runner)
{
    const struct place *place = runner->place;
    json_add_raw(argv, "%s", launch_python(launch));
    json_add_raw(argv, "%s/" BUNDLE_FOLDER, place_folder(place, RUN_FOLDER));
    json_add_raw(argv, "-f");
    json_add_raw(argv, "%s", place_kernel_file(place));
    json_add_raw(argv, "--checkpoints");
    json_add_raw(argv, "%s",
                 cellkeep_options_flag(runner->options, CELLKEEP_OPTION_CHECKPOINTS) ? "on"
                                                                                     : "off");
    json_add_raw(argv, "--checkpoint-memory");
    json_add_raw(argv, "%.0f",
                 cellkeep_options_number(runner->options, CELLKEEP_OPTION_CHECKPOINT_MEMORY));
}

static void stock_argv(json_t *argv, const struct launch *launch, const struct place *place)
{
    json_add_raw(argv, "%s", launch_python(launch));
    json_add_raw(argv, "-c");
    json_add_raw(argv, "%s", embedded_find("injected/boot_stock.py")->data);
    json_add_raw(argv, "-f");
    json_add_raw(argv, "%s", place_kernel_file(place));
}

const char *launch_spec_program(const struct launch *launch)
{
    return json_string_value(json_array_get(json_object_get(launch->spec, "argv"), 0));
}

/* The session's interpreter; NULL if there is none, or none of the version that is named. */
static char *spec_python(const struct launch *launch, const struct runner *runner)
{
    const char *program = launch_spec_program(launch), *usual = launch_python(launch);
    if (!kernelspec_runs_python(launch->spec))
        return usual ? strdup(usual) : NULL;
    if (!kernelspec_has_bare_python(launch->spec))
        return strdup(program);
    if (!place_traits(runner->place)->has_our_programs)
        return strdup(text_among(program, "python python3") ? usual : program);
    AUTO_FREE char *own =
        python_is_chosen(runner->options) ? NULL : kernelspec_python_beside(launch->spec);
    return python_for_name(program, own ? own : usual);
}

void launch_foresee_python(struct runner *runner)
{
    CLEANUP(launch_free) struct launch launch = {0};
    bool has_spec = place_traits(runner->place)->has_our_programs &&
                    launch_plan(&launch, runner->options, NULL, NULL) == CELLKEEP_OK && launch.spec;
    AUTO_FREE char *python = has_spec ? spec_python(&launch, runner) : NULL;
    if (python)
        python_select(runner->place, python);
    else
        python_select_first(runner->place, runner->options);
}

/* A wrapper such as `poetry run` goes by these, and must not be led by a Python that we picked. */
static void keep_callers_python(json_t *env, const struct place *place)
{
    static const char *const names[] = {"PATH", "VIRTUAL_ENV"};
    json_auto_t *given = place_environment(place);
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *value = json_text_or(given, names[i], NULL);
        json_add_raw(env, "%s%s%s", names[i], value ? "=" : "", value ? value : "");
    }
}

static bool add_spec_env(json_t *env, const struct launch *launch, const struct runner *runner)
{
    const struct place *place = runner->place;
    bool is_ours = place_traits(place)->has_our_programs;
    if (is_ours && !kernelspec_runs_python(launch->spec) && !python_is_chosen(runner->options))
        keep_callers_python(env, place);
    json_auto_t *variables = place_variables_for_spec(place);
    json_auto_t *own = kernelspec_env(launch->spec, variables);
    /* R's temporary folder would outlive a kernel that is killed. */
    if (launch_is_r(launch) && is_ours)
        json_add_raw(own, "TMPDIR=%s", place_folder(place, RUN_FOLDER));
    return json_array_extend(env, own) == 0;
}

bool launch_enters_work_dir_later(const struct launch *launch)
{
    return launch->kind == LAUNCH_STOCK || launch->enters_late ||
           (launch->spec && kernelspec_is_plain_ipykernel(launch->spec));
}

cellkeep_status launch_spawn(const struct launch *launch, struct runner *runner,
                             cellkeep_error **error)
{
    struct place *place = runner->place;
    AUTO_FREE char *python =
        launch->spec ? spec_python(launch, runner) : strdup(launch_python(launch));
    if (python)
        python_select(place, python);
    /* Sockets follow the umask, and the host must be able to connect to another user's. */
    json_auto_t *argv = place_traits(place)->has_other_user
                            ? json_pack("[ssss]", "sh", "-c", "umask 0; exec \"$@\"", "sh")
                            : json_array();
    json_auto_t *env = json_array();
    if (launch->kind == LAUNCH_BUNDLED) {
        bundled_argv(argv, launch, runner);
    } else if (launch->kind == LAUNCH_STOCK) {
        stock_argv(argv, launch, place);
    } else {
        AUTO_FREE char *prefix = place_traits(place)->has_our_programs ? python_sys_prefix(python)
                                                                       : python_prefix(python);
        json_auto_t *words =
            kernelspec_argv(launch->spec, place_kernel_file(place), python, prefix);
        if (json_array_extend(argv, words) < 0 || !add_spec_env(env, launch, runner))
            return fail_memory(error);
    }
    if (launch->kind == LAUNCH_STOCK || (launch->spec && kernelspec_is_ipykernel(launch->spec)))
        json_add_raw(argv, "--HistoryManager.hist_file=:memory:");
    buffer_free(&runner->log);
    buffer_free(&runner->pids);
    place_spawn(place, &runner->job,
                launch_enters_work_dir_later(launch) ? RUN_FOLDER : WORK_FOLDER, argv, env);
    return CELLKEEP_OK;
}

void launch_free(struct launch *launch)
{
    json_decref(launch->pythons);
    json_decref(launch->spec);
    *launch = (struct launch){0};
}
