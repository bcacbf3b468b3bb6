#include "executors/runners/python.h"

#include "support/json.h"
#include "support/text.h"

#include <sys/stat.h>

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
    workspace_put_file(place_workspace(place), RUN_FOLDER, path, FILE_HELPER, script.data,
                       script.size);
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
