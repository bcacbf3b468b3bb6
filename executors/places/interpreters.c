#include "executors/places/interpreters.h"

#include "executors/places/place.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

static const char *chosen_python(const cellkeep_options *options, const char **chosen_by)
{
    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    const char *python = cellkeep_options_text(options, CELLKEEP_OPTION_PYTHON);
    *chosen_by = "--python";
    if (!place_would_have_our_programs(options))
        return python;
    for (size_t i = 0; !python && i < COUNT(variables); i++)
        python = path_from_env(*chosen_by = variables[i]);
    return python;
}

bool python_is_chosen(const cellkeep_options *options)
{
    const char *chosen_by;
    return chosen_python(options, &chosen_by);
}

/* The last part of the path stays as it is: a virtual environment is known by its link. */
static bool add_program(json_t *found, const char *folder, const char *name)
{
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    AUTO_FREE char *path = real_folder ? text_format("%s/%s", real_folder, name) : NULL;
    struct stat status;
    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode) || access(path, X_OK) < 0)
        return false;
    for (size_t i = 0; i < json_array_size(found); i++)
        if (text_equals(json_string_value(json_array_get(found, i)), path))
            return true;
    return json_add_raw(found, "%s", path);
}

static void add_from_path(json_t *found, const char *name, const char *other_name)
{
    AUTO_FREE char *path =
        text_format("%s:" SYSTEM_PATH, path_from_env("PATH") ? path_from_env("PATH") : "");
    for (char *rest = path, *folder; (folder = strsep(&rest, ":"));)
        if (*folder == '/' && !add_program(found, folder, name) && other_name)
            add_program(found, folder, other_name);
}

static void add_chosen(json_t *found, const char *chosen)
{
    const char *slash = strrchr(chosen, '/');
    AUTO_FREE char *folder = slash ? strndup(chosen, (size_t)(slash - chosen) + 1) : NULL;
    if (add_program(found, chosen, "bin/python") || add_program(found, chosen, "bin/python3"))
        return;
    if (folder)
        add_program(found, folder, slash + 1);
    else
        add_from_path(found, chosen, NULL);
    while (json_array_remove(found, 1) == 0)
        continue;
}

json_t *python_candidates(const cellkeep_options *options, cellkeep_error **error)
{
    const char *chosen_by, *chosen = chosen_python(options, &chosen_by);
    bool contained = !place_would_have_our_programs(options);
    json_auto_t *found = !contained ? json_array()
                         : chosen   ? json_pack("[s]", chosen)
                                    : json_pack("[ss]", "python3", "python");
    if (!found)
        return fail_memory(error), NULL;
    if (contained && chosen && *chosen == '/')
        json_add_raw(found, "%s/bin/python", chosen);
    if (!contained && chosen)
        add_chosen(found, chosen);
    /* A conda environment need not have a Python at all. */
    if (chosen && !json_array_size(found) && !text_equals(chosen_by, "CONDA_PREFIX"))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "%s names %s, which is neither a Python interpreter nor an environment",
                    chosen_by, chosen),
               NULL;
    if (!json_array_size(found))
        add_from_path(found, "python3", "python");
    return TAKE(found);
}

bool python_is_venv(const char *prefix)
{
    AUTO_FREE char *marker = text_format("%s/pyvenv.cfg", prefix);
    return marker && access(marker, F_OK) == 0;
}

char *python_prefix(const char *python)
{
    const char *last = python ? strrchr(python, '/') : NULL;
    const char *before = last ? memrchr(python, '/', (size_t)(last - python)) : NULL;
    return before ? strndup(python, (size_t)(before - python)) : NULL;
}

char *python_sys_prefix(const char *python)
{
    AUTO_FREE char *prefix = python_prefix(python);
    if (!prefix || python_is_venv(prefix))
        return TAKE(prefix);
    AUTO_FREE char *real = realpath(python, NULL);
    return real ? python_prefix(real) : TAKE(prefix);
}

char *python_for_name(const char *name, const char *python)
{
    AUTO_FREE char *real = python && *python == '/' ? realpath(python, NULL) : NULL;
    AUTO_FREE char *prefix = python_prefix(python);
    if (text_among(name, "python python3") || (real && text_equals(basename(real), name)))
        return python ? strdup(python) : NULL;
    AUTO_FREE char *folder = prefix ? text_format("%s/bin", prefix) : NULL;
    json_auto_t *found = json_array();
    if (!folder || !add_program(found, folder, name))
        add_from_path(found, name, NULL);
    return json_array_size(found) ? strdup(json_string_value(json_array_get(found, 0))) : NULL;
}
