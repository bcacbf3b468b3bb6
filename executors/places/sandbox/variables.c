#include "executors/places/sandbox/variables.h"

#include "executors/model/secrets.h"
#include "executors/places/environment.h"
#include "executors/places/interpreters.h"
#include "executors/places/sandbox/packages.h"
#include "support/json.h"
#include "support/text.h"

static bool is_asked_for(const cellkeep_options *options, const char *name)
{
    json_auto_t *named = variables_named(options);
    return json_object_get(named, name);
}

static bool names_hidden_file(struct mounts *mounts, const char *value)
{
    AUTO_FREE char *real = *value == '/' ? mounts_resolve(mounts, value) : NULL;
    return real && !mounts_show(mounts, real);
}

static bool passes(const cellkeep_options *options, struct mounts *mounts, const char *name,
                   const char *value)
{
    if (is_asked_for(options, name) || text_equals(name, "PATH"))
        return true;
    /* A proxy is out of reach, and its address may hold a password. */
    if (text_starts(name, "XDG_") || text_among(name, "TMPDIR PYTHONNOUSERSITE") ||
        text_ends(name, "_proxy") || text_ends(name, "_PROXY"))
        return false;
    return cellkeep_options_flag(options, CELLKEEP_OPTION_INHERIT_ENV) ||
           !names_hidden_file(mounts, value);
}

json_t *variables_for_sandbox(const cellkeep_options *options, struct layout *layout)
{
    json_auto_t *on_the_host = environment_for_code(options);
    json_t *env = on_the_host ? json_object() : NULL, *value;
    const char *name;
    json_object_foreach(on_the_host, name, value)
        if (passes(options, &layout->mounts, name, json_string_value(value)))
            json_object_set_nocheck(env, name, value);
    AUTO_FREE char *path =
        text_format("%s:" SANDBOX_USER_BASE "/bin", json_text_or(env, "PATH", SYSTEM_PATH));
    const char *const own[][2] = {
        {"HOME", layout->home},
        {"PATH", path},
        {"PYTHONUSERBASE", SANDBOX_USER_BASE},
        /* The system's packages are read-only here, so pip cannot break them. */
        {"PIP_BREAK_SYSTEM_PACKAGES", "1"},
    };
    for (size_t i = 0; i < COUNT(own); i++)
        if (!is_asked_for(options, own[i][0]))
            json_object_set_new(env, own[i][0], json_string_nocheck(own[i][1]));
    return env;
}
