#include "executors/places/sandbox/chart_files.h"

#include "support/files.h"
#include "support/text.h"

/* Each is `name` in the folder that `variable` names, or else in `folder` under the home. */
static const struct chart_file {
    const char *variable, *folder, *name;
    bool is_matplotlibs;
} chart_files[] = {
    {NULL, ".", ".fonts", false},
    {"XDG_DATA_HOME", ".local/share", "fonts", false},
    {"XDG_CONFIG_HOME", ".config", "fontconfig", false},
    {"XDG_CONFIG_HOME", ".config", "matplotlib/matplotlibrc", true},
    {"XDG_CONFIG_HOME", ".config", "matplotlib/stylelib", true},
};

static char *find_on_host(const struct chart_file *file)
{
    const char *folder = file->is_matplotlibs ? path_from_env("MPLCONFIGDIR") : NULL;
    if (folder)
        return text_format("%s%s", folder, strchr(file->name, '/'));
    return path_under_home(file->variable, file->folder, file->name);
}

/* The variables do not reach the sandbox, so programs there look under its home. */
static void link_from_home(struct layout *layout, const struct chart_file *file, const char *real)
{
    AUTO_FREE char *usual = text_equals(file->folder, ".")
                                ? text_format("%s/%s", layout->home, file->name)
                                : text_format("%s/%s/%s", layout->home, file->folder, file->name);
    if (!usual)
        return;
    const char *path;
    json_t *entry;
    json_object_foreach(layout->mounts.entries, path, entry) {
        const char *in_home = path_below(path, layout->home);
        if (in_home && *in_home && (path_below(usual, path) || path_below(path, usual)))
            return;
    }
    mounts_set(&layout->mounts, usual, MOUNT_LINK, real);
}

void chart_files_add(struct layout *layout, const struct file_rules *rules)
{
    AUTO_FREE char *given = path_under_home(NULL, ".", "");
    AUTO_FREE char *home = given ? realpath(given, NULL) : NULL;
    for (size_t i = 0; home && i < COUNT(chart_files); i++) {
        AUTO_FREE char *path = find_on_host(&chart_files[i]);
        if (!path || access(path, R_OK) < 0)
            continue;
        AUTO_FREE char *real = mounts_resolve(&layout->mounts, path);
        if (!real || path_below(home, real) || file_rules_access(rules, real) == ACCESS_NONE)
            continue;
        mounts_set(&layout->mounts, real, MOUNT_VISIBLE, NULL);
        link_from_home(layout, &chart_files[i], real);
    }
}
