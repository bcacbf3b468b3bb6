#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <pwd.h>

char *path_absolute(const char *path)
{
    if (*path == '/')
        return strdup(path);
    AUTO_FREE char *current = getcwd(NULL, 0);
    return current ? text_format("%s/%s", current, path) : NULL;
}

char *path_folder(const char *path)
{
    return text_format("%.*s.", (int)(basename(path) - path), path);
}

const char *path_from_env(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value && *value ? value : NULL;
}

char *path_under_home(const char *variable, const char *fallback, const char *tail)
{
    const char *base = path_from_env(variable), *home = path_from_env("HOME");
    if (base)
        return text_format("%s%s%s", base, *tail ? "/" : "", tail);
    char room[2048];
    struct passwd entry, *found = NULL;
    if (!home && getpwuid_r(getuid(), &entry, room, sizeof room, &found) == 0 && found)
        home = found->pw_dir;
    errno = ENOENT;
    return home ? text_format("%s/%s%s%s", home, fallback, *tail ? "/" : "", tail) : NULL;
}

char *path_of_kernelspecs(const char *prefix)
{
    if (prefix)
        return text_format("%s/share/jupyter/kernels", prefix);
    return path_from_env("JUPYTER_DATA_DIR")
               ? path_under_home("JUPYTER_DATA_DIR", "", "kernels")
               : path_under_home("XDG_DATA_HOME", ".local/share", "jupyter/kernels");
}
