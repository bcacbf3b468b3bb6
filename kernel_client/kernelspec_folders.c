/* Where kernelspecs are, in the order of jupyter_core's jupyter_path. */
#include "kernel_client/kernelspec.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>
#include <dirent.h>
#include <strings.h>
#include <sys/stat.h>

#define SYSTEM_DATA "/usr/local/share:/usr/share"

/* As Jupyter reads a switch: on, unless it is unset or spells "no". */
static bool is_switched_on(const char *variable)
{
    static const char *const noes[] = {"no", "n", "false", "off", "0", "0.0"};
    const char *value = getenv(variable);
    for (size_t i = 0; value && i < COUNT(noes); i++)
        if (strcasecmp(value, noes[i]) == 0)
            return false;
    return value;
}

static bool read_venv_settings(const char *prefix, struct buffer *settings)
{
    AUTO_FREE char *path = prefix ? text_format("%s/pyvenv.cfg", prefix) : NULL;
    return path && file_read(path, settings);
}

static bool comes_before_user(const char *prefix, bool is_venv)
{
    if (getenv("JUPYTER_PREFER_ENV_PATH"))
        return is_switched_on("JUPYTER_PREFER_ENV_PATH");
    const char *conda = getenv("CONDA_PREFIX"), *name = getenv("CONDA_DEFAULT_ENV");
    bool is_conda = conda && text_starts(prefix, conda) && name && !text_equals(name, "base");
    struct stat status;
    return (is_venv || is_conda) && stat(prefix, &status) == 0 && status.st_uid == geteuid();
}

static void add_each(json_t *folders, const char *list, const char *tail)
{
    for (const char *at = list; at && *at; at += *at == ':') {
        int size = (int)strcspn(at, ":");
        if (size)
            json_add_raw(folders, "%.*s/%s", size, at, tail);
        at += size;
    }
}

static void add_once(json_t *folders, const char *folder)
{
    for (size_t i = 0; i < json_array_size(folders); i++)
        if (text_equals(json_string_value(json_array_get(folders, i)), folder))
            return;
    if (folder)
        json_add_raw(folders, "%s", folder);
}

static json_t *system_folders(void)
{
    const char *data =
        is_switched_on("JUPYTER_PLATFORM_DIRS") ? path_from_env("XDG_DATA_DIRS") : NULL;
    json_t *folders = json_array();
    add_each(folders, data ? data : SYSTEM_DATA, "jupyter/kernels");
    return folders;
}

/* NULL for an environment such as /usr, whose folder has its place among the system's. */
static char *environment_folder(const char *prefix, const json_t *system)
{
    AUTO_FREE char *folder = prefix ? path_of_kernelspecs(prefix) : NULL;
    for (size_t i = 0; i < json_array_size(system); i++)
        if (text_equals(json_string_value(json_array_get(system, i)), folder))
            return NULL;
    return TAKE(folder);
}

json_t *kernelspec_own_folders(void)
{
    json_t *folders = json_array();
    AUTO_FREE char *user = path_of_kernelspecs(NULL);
    add_each(folders, path_from_env("JUPYTER_PATH"), "kernels");
    add_once(folders, user);
    return folders;
}

json_t *kernelspec_folders(const char *prefix)
{
    AUTO_BUFFER settings = BUFFER(MIB);
    bool is_venv = read_venv_settings(prefix, &settings);
    bool has_user_site =
        !path_from_env("PYTHONNOUSERSITE") &&
        (!is_venv || strcasestr(buffer_text(&settings), "include-system-site-packages = true"));
    json_auto_t *system = system_folders();
    AUTO_FREE char *environment = environment_folder(prefix, system);
    AUTO_FREE char *user = path_of_kernelspecs(NULL);
    AUTO_FREE char *user_site =
        path_under_home("PYTHONUSERBASE", ".local", "share/jupyter/kernels");
    AUTO_FREE char *legacy = path_under_home("IPYTHONDIR", ".ipython", "kernels");

    json_t *folders = json_array();
    add_each(folders, path_from_env("JUPYTER_PATH"), "kernels");
    if (prefix && comes_before_user(prefix, is_venv))
        add_once(folders, environment);
    add_once(folders, user);
    if (has_user_site)
        add_once(folders, user_site);
    add_once(folders, environment);
    json_array_extend(folders, system);
    add_once(folders, legacy);
    return folders;
}

static void scan_folder(json_t *found, const char *relative)
{
    AUTO_FREE char *folder = path_absolute(relative);
    DIR *listing = folder ? opendir(folder) : NULL;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *file = text_format("%s/%s/kernel.json", folder, entry->d_name);
        AUTO_FREE char *name = strdup(entry->d_name);
        if (!file || !name || *name == '.' || access(file, F_OK) < 0)
            continue;
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        *strrchr(file, '/') = '\0';
        if (!json_object_get(found, name))
            json_object_set_new(found, name, json_string(file));
    }
    if (listing)
        closedir(listing);
}

json_t *kernelspec_scan(const json_t *folders)
{
    json_t *found = json_object();
    for (size_t i = 0; i < json_array_size(folders); i++)
        scan_folder(found, json_string_value(json_array_get(folders, i)));
    return found;
}
