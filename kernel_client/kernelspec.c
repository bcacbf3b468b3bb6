#include "kernel_client/kernelspec.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>
#include <dirent.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

char *kernelspec_user_folder(void)
{
    return path_from_env("JUPYTER_DATA_DIR")
               ? path_under_home("JUPYTER_DATA_DIR", "", "kernels")
               : path_under_home("XDG_DATA_HOME", ".local/share", "jupyter/kernels");
}

json_t *kernelspec_folders(const char *prefix, bool own_only)
{
    json_t *folders = json_array();
    for (const char *at = path_from_env("JUPYTER_PATH"); at && *at; at += *at == ':') {
        int size = (int)strcspn(at, ":");
        if (size)
            json_add_raw(folders, "%.*s/kernels", size, at);
        at += size;
    }
    if (prefix && !own_only)
        json_add_raw(folders, "%s/share/jupyter/kernels", prefix);
    AUTO_FREE char *data = kernelspec_user_folder();
    if (data)
        json_add_raw(folders, "%s", data);
    if (own_only)
        return folders;
    json_add_raw(folders, "/usr/local/share/jupyter/kernels");
    json_add_raw(folders, "/usr/share/jupyter/kernels");
    AUTO_FREE char *legacy = path_under_home("IPYTHONDIR", ".ipython", "kernels");
    if (legacy)
        json_add_raw(folders, "%s", legacy);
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

json_t *kernelspec_parse(const char *resource_dir, const char *text, size_t size,
                         cellkeep_error **error)
{
    json_error_t problem;
    json_auto_t *spec = json_read(text, size, &problem);
    if (!spec)
        return fail(error, CELLKEEP_UNAVAILABLE, "%s/kernel.json, line %d, is not JSON: %s",
                    resource_dir, problem.line, problem.text),
               NULL;
    const json_t *argv = json_object_get(spec, "argv");
    size_t words = 0;
    while (json_is_text(json_array_get(argv, words)))
        words++;
    if (!words || words < json_array_size(argv))
        return fail(error, CELLKEEP_UNAVAILABLE, "%s/kernel.json needs \"argv\", a list of strings",
                    resource_dir),
               NULL;
    if (json_object_set_new(spec, "resource_dir", json_string_nocheck(resource_dir)) < 0)
        return fail_memory(error), NULL;
    return TAKE(spec);
}

json_t *kernelspec_read(const char *resource_dir, cellkeep_error **error)
{
    AUTO_FREE char *path = text_format("%s/kernel.json", resource_dir);
    AUTO_BUFFER text = BUFFER(MIB);
    if (!path || !file_read(path, &text))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read %s/kernel.json", resource_dir),
               NULL;
    return kernelspec_parse(resource_dir, buffer_text(&text), text.size, error);
}

/* Fills in {name}, or with `dollars` $name and ${name}. Unknown names stay. */
static void expand(struct buffer *out, const char *text, const json_t *values, bool dollars)
{
    while (*text) {
        const char *name = text + (dollars && *text == '$');
        bool braced = *name == '{';
        bool opens = dollars ? name > text : braced;
        name += braced;
        size_t size = opens ? strspn(name, NAME_LETTERS) : 0;
        AUTO_FREE char *key = size ? strndup(name, size) : NULL;
        const char *value = json_string_value(json_object_get(values, key));
        if (size && value && (!braced || name[size] == '}')) {
            buffer_add(out, value);
            text = name + size + braced;
        } else {
            buffer_append(out, text, 1);
            text += dollars && text_starts(text, "$$") ? 2 : 1;
        }
    }
}

static const char *argv_word(const json_t *spec, size_t index)
{
    return json_string_value(json_array_get(json_object_get(spec, "argv"), index));
}

bool kernelspec_has_bare_python(const json_t *spec)
{
    const char *program = argv_word(spec, 0);
    return text_starts(program, "python") && !program[6 + strspn(program + 6, "0123456789.")];
}

bool kernelspec_is_ipykernel(const json_t *spec)
{
    for (size_t i = 1; argv_word(spec, i); i++)
        if (text_equals(argv_word(spec, i - 1), "-m"))
            return text_among(argv_word(spec, i), "ipykernel ipykernel_launcher");
    return false;
}

bool kernelspec_supports_curve(const json_t *spec)
{
    const json_t *kinds =
        json_object_get(json_object_get(spec, "metadata"), "supported_encryption");
    for (size_t i = 0; i < json_array_size(kinds); i++)
        if (text_equals(json_string_value(json_array_get(kinds, i)), "curve"))
            return true;
    return text_equals(json_string_value(kinds), "curve");
}

json_t *kernelspec_argv(const json_t *spec, const char *connection_file, const char *python,
                        const char *prefix)
{
    json_auto_t *values = json_pack(
        "{so sO* so*}", "connection_file", json_string_nocheck(connection_file), "resource_dir",
        json_object_get(spec, "resource_dir"), "prefix", json_string_nocheck(prefix));
    json_auto_t *argv = json_array();
    const char *word, *home = path_from_env("HOME");
    for (size_t i = 0; (word = argv_word(spec, i)); i++) {
        AUTO_BUFFER expanded = BUFFER(MIB);
        if (home && text_starts(word, "~/") && word++)
            buffer_add(&expanded, home);
        if (i == 0 && python && kernelspec_has_bare_python(spec))
            buffer_add(&expanded, python);
        else
            expand(&expanded, word, values, false);
        if (expanded.failed || !json_add_raw(argv, "%s", buffer_text(&expanded)))
            return NULL;
    }
    return TAKE(argv);
}

json_t *kernelspec_env(const json_t *spec, const json_t *variables)
{
    json_t *env = json_array(), *value;
    const char *name;
    json_object_foreach(json_object_get(spec, "env"), name, value) {
        AUTO_BUFFER expanded = BUFFER(MIB);
        if (!json_is_text(value))
            continue;
        expand(&expanded, json_string_value(value), variables, true);
        json_add_raw(env, "%s=%s", name, buffer_text(&expanded));
    }
    return env;
}
