#include "executors/runners/python.h"

#include "support/json.h"
#include "support/text.h"

#include <sys/stat.h>
#include <unistd.h>

static void put_script(struct place *place, const char *stand_ins, const char *name,
                       const char *python, const char *arguments)
{
    AUTO_FREE char *path = text_format("%s/%s", stand_ins, name);
    AUTO_BUFFER script = BUFFER(64 * KIB);
    buffer_add(&script, "#!/bin/sh\nexec '");
    for (const char *letter = python; *letter; letter++)
        buffer_append(&script, *letter == '\'' ? "'\\''" : letter, *letter == '\'' ? 4 : 1);
    buffer_printf(&script, "' %s\"$@\"\n", arguments);
    if (path)
        workspace_put_file(place_workspace(place), RUN_FOLDER, path, FILE_HELPER, script.data,
                           script.size);
}

/* Debian has no "python", and /usr/bin/python3 need not be the chosen python3.12. A script stands
 * in for such a name, since through a link a virtual environment would not be recognised. */
static bool add_stand_in(struct place *place, const char *python, const char *folder,
                         const char *name, const char *stand_ins)
{
    AUTO_FREE char *sibling = text_format("%s/%s", folder, name);
    struct stat wanted, found;
    if (!sibling || stat(python, &wanted) < 0 ||
        (stat(sibling, &found) == 0 && found.st_ino == wanted.st_ino))
        return false;
    put_script(place, stand_ins, name, python, "");
    return true;
}

/* An environment need have no pip, and the next one on PATH would install into another. */
static bool add_pip(struct place *place, const char *python, const char *folder,
                    const char *stand_ins, bool is_folders_own)
{
    AUTO_FREE char *sibling = text_format("%s/pip", folder);
    if (!sibling || access(python, X_OK) < 0 || (is_folders_own && access(sibling, X_OK) == 0))
        return false;
    put_script(place, stand_ins, "pip", python, "-m pip ");
    put_script(place, stand_ins, "pip3", python, "-m pip ");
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
    bool is_other = is_ours && add_stand_in(place, python, folder, "python3", stand_ins);
    if (is_ours && is_other + add_stand_in(place, python, folder, "python", stand_ins) +
                       add_pip(place, python, folder, stand_ins, !is_other))
        buffer_printf(&path, "%s/%s:", place_folder(place, RUN_FOLDER), stand_ins);
    json_auto_t *given = place_environment(place);
    json_add_raw(env, "PATH=%s%s:%s", buffer_text(&path), folder,
                 json_text_or(given, "PATH", SYSTEM_PATH));
    if (!is_ours)
        return;
    /* IPython and pip would otherwise mix in whichever environment is active. */
    if (python_is_venv(prefix))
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

void python_select_first(struct place *place, const cellkeep_options *options)
{
    json_auto_t *pythons = python_candidates(options, NULL);
    const char *first = json_string_value(json_array_get(pythons, 0));
    /* In an image, only its name tells an environment's folder from an interpreter. */
    bool is_folder = first && *first == '/' && !place_traits(place)->has_our_programs &&
                     !text_ends(first, "/python") && !strstr(first, "/bin/");
    if (first)
        python_select(place, is_folder ? json_string_value(json_array_get(pythons, 1)) : first);
}
