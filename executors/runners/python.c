#include "executors/runners/python.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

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

static bool is_venv(const char *prefix)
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
    if (!prefix || is_venv(prefix))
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

/* Debian has no "python", and /usr/bin/python3 need not be the chosen python3.12. A script stands
 * in for such a name, since through a link a virtual environment would not be recognised. */
static bool add_stand_in(struct place *place, const char *python, const char *folder,
                         const char *name, const char *stand_ins)
{
    AUTO_FREE char *sibling = text_format("%s/%s", folder, name);
    AUTO_FREE char *path = text_format("%s/%s", stand_ins, name);
    struct stat wanted, found;
    if (!sibling || !path || stat(python, &wanted) < 0 ||
        (stat(sibling, &found) == 0 && found.st_ino == wanted.st_ino))
        return false;
    AUTO_BUFFER script = BUFFER(64 * KIB);
    buffer_add(&script, "#!/bin/sh\nexec '");
    for (const char *letter = python; *letter; letter++)
        buffer_append(&script, *letter == '\'' ? "'\\''" : letter, *letter == '\'' ? 4 : 1);
    buffer_add(&script, "' \"$@\"\n");
    place_put_file(place, RUN_FOLDER, path, FILE_HELPER, script.data, script.size);
    return true;
}

/* What puts the interpreter first for a job. */
static void add_variables(json_t *env, struct place *place, const char *python, const char *prefix)
{
    bool is_ours = place_traits(place)->has_our_programs;
    AUTO_FREE char *folder = strndup(python, (size_t)(strrchr(python, '/') - python));
    if (!folder)
        return;
    char stand_ins[16] = "bin-";
    text_random(stand_ins + strlen(stand_ins), 9);
    AUTO_BUFFER path = BUFFER(MIB);
    if (is_ours && add_stand_in(place, python, folder, "python", stand_ins) +
                       add_stand_in(place, python, folder, "python3", stand_ins))
        buffer_printf(&path, "%s/%s:", place_folder(place, RUN_FOLDER), stand_ins);
    json_add_raw(env, "PATH=%s%s:%s", buffer_text(&path), folder,
                 json_text_or(place_environment(place), "PATH", SYSTEM_PATH));
    if (!is_ours)
        return;
    /* IPython and pip would otherwise mix in whichever environment is active. */
    if (is_venv(prefix))
        json_add_raw(env, "VIRTUAL_ENV=%s", prefix);
    else
        json_add_raw(env, "VIRTUAL_ENV");
}

void python_select(struct place *place, const char *python)
{
    if (text_equals(place_python(place), python))
        return;
    json_auto_t *env = json_array();
    AUTO_FREE char *prefix = python_prefix(python);
    if (prefix)
        add_variables(env, place, python, prefix);
    place_set_python(place, python, env);
}
