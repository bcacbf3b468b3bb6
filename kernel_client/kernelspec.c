#include "kernel_client/kernelspec.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define LOCAL_PROVISIONER "local-provisioner"

static cellkeep_status check(const json_t *spec, const char *folder, cellkeep_error **error)
{
    const json_t *argv = json_object_get(spec, "argv");
    size_t words = 0;
    while (json_is_text(json_array_get(argv, words)))
        words++;
    if (!words || words < json_array_size(argv))
        return fail(error, CELLKEEP_UNAVAILABLE, "%s/kernel.json needs \"argv\", a list of strings",
                    folder);
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(spec, "env"), name, value)
        if (!json_is_text(value))
            return fail(error, CELLKEEP_UNAVAILABLE,
                        "%s/kernel.json needs a string for %s in \"env\"", folder, name);
    /* Its argv would run here what is meant for a cluster or another machine. */
    const char *provisioner =
        json_text_or(json_object_get(json_object_get(spec, "metadata"), "kernel_provisioner"),
                     "provisioner_name", LOCAL_PROVISIONER);
    if (!text_equals(provisioner, LOCAL_PROVISIONER))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "%s/kernel.json needs the provisioner '%s', which only Jupyter can run; start "
                    "the kernel there, and attach to it with --connection-file",
                    folder, provisioner);
    return CELLKEEP_OK;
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
    if (check(spec, resource_dir, error) != CELLKEEP_OK)
        return NULL;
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

static bool is_python_name(const char *name)
{
    return text_starts(name, "python") && !name[6 + strspn(name + 6, "0123456789.")];
}

bool kernelspec_has_bare_python(const json_t *spec)
{
    return is_python_name(argv_word(spec, 0));
}

bool kernelspec_runs_python(const json_t *spec)
{
    const char *program = argv_word(spec, 0);
    return is_python_name(*program == '/' ? strrchr(program, '/') + 1 : program);
}

bool kernelspec_is_plain_ipykernel(const json_t *spec)
{
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(spec, "env"), name, value)
        if (strstr(name, "PYTHON") || strstr(name, "PATH"))
            return false;
    size_t at = 1;
    while (argv_word(spec, at) && text_starts(argv_word(spec, at), "-X"))
        at++;
    return kernelspec_runs_python(spec) && kernelspec_is_ipykernel(spec) &&
           text_equals(argv_word(spec, at), "-m") && text_equals(argv_word(spec, at + 2), "-f") &&
           !argv_word(spec, at + 4);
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

char *kernelspec_python_beside(const json_t *spec)
{
    const char *folder = json_text_or(spec, "resource_dir", "");
    const char *shared = strstr(folder, "/share/jupyter/kernels/");
    AUTO_FREE char *python =
        shared ? text_format("%.*s/bin/python3", (int)(shared - folder), folder) : NULL;
    return python && access(python, X_OK) == 0 ? TAKE(python) : NULL;
}
