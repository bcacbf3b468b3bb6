/* Registering the bundled kernel as a kernelspec, for Jupyter's own clients. */
#include "executors/runners/kernel/bundle.h"
#include "support/error.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/remove.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789._-"
#define MAX_NAME_SIZE 64

/* Starting it is the only sure sign of which interpreter can run the kernel. */
static char *find_python(const cellkeep_options *options, cellkeep_error **error)
{
    AUTO(cellkeep_options) *trial = cellkeep_options_new();
    if (!trial)
        return fail_memory(error), NULL;
    if (cellkeep_options_set_text(trial, CELLKEEP_OPTION_PYTHON,
                                  cellkeep_options_text(options, CELLKEEP_OPTION_PYTHON), error) ||
        cellkeep_options_set_flag(trial, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, error))
        return NULL;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(trial, error);
    if (!executor || cellkeep_executor_start(executor, error))
        return NULL;
    AUTO_FREE char *text = cellkeep_executor_describe(executor);
    json_auto_t *facts = text ? json_read(text, strlen(text), NULL) : NULL;
    const char *python = json_text_or(facts, "python", "this Python");
    if (json_is_true(json_object_get(facts, "checkpoints")))
        return strdup(python);
    fail(error, CELLKEEP_UNAVAILABLE,
         "the bundled kernel cannot run in %s; name another with --python", python);
    return NULL;
}

static json_t *make_spec(const char *python, const char *folder, const char *name,
                         const cellkeep_options *options)
{
    json_t *argv = json_array();
    json_add_raw(argv, "%s", python);
    json_add_raw(argv, "%s/" BUNDLE_FOLDER, folder);
    static const char *const flags[] = {"-f", "{connection_file}", "--standalone", "on",
                                        "--checkpoint-memory"};
    for (size_t i = 0; i < COUNT(flags); i++)
        json_add_raw(argv, "%s", flags[i]);
    json_add_raw(argv, "%.0f", cellkeep_options_number(options, CELLKEEP_OPTION_CHECKPOINT_MEMORY));
    json_t *spec = json_object();
    json_object_set_new(spec, "argv", argv);
    json_object_set_new(spec, "display_name", json_sprintf("Python (%s)", name));
    json_object_set_new(spec, "language", json_string("python"));
    json_object_set_new(spec, "interrupt_mode", json_string("message"));
    json_object_set_new(spec, "metadata", json_pack("{sb}", "debugger", false));
    return spec;
}

static bool write_bundled_file(const char *folder, const struct embedded_file *file)
{
    AUTO_FREE char *path = text_format("%s/" BUNDLE_FOLDER "/%s", folder, bundle_name(file));
    AUTO_FREE char *parent = path ? path_folder(path) : NULL;
    return parent && folder_make(parent, 0755) &&
           file_create(AT_FDCWD, path, 0644, file->data, embedded_size(file));
}

static bool write_files(const char *folder, const json_t *spec)
{
    AUTO_FREE char *text = json_dumps(spec, JSON_INDENT(1));
    AUTO_CLOSE int top = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!text || top < 0 || !file_create(top, "kernel.json", 0644, text, strlen(text)))
        return false;
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (bundle_name(file) && !write_bundled_file(folder, file))
            return false;
    return true;
}

/* It is written beside its place, so that a failure leaves an earlier one whole. */
static cellkeep_status put_in_place(const char *folder, const json_t *spec, cellkeep_error **error)
{
    char token[9];
    text_random(token, sizeof token);
    AUTO_FREE char *fresh = text_format("%s.%s", folder, token);
    AUTO_FREE char *old = text_format("%s.%s.old", folder, token);
    if (!fresh || !old)
        return fail_memory(error);
    bool done = folder_make(fresh, 0755) && write_files(fresh, spec) &&
                (rename(folder, old) == 0 || errno == ENOENT) && rename(fresh, folder) == 0;
    cellkeep_status status =
        done ? CELLKEEP_OK : fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write %s", folder);
    remove_tree(fresh);
    remove_tree(old);
    return status;
}

char *cellkeep_kernels_install(const cellkeep_options *options, const char *name,
                               const char *prefix, cellkeep_error **error)
{
    name = name ? name : "cellkeep";
    if (!*name || *name == '.' || name[strspn(name, NAME_LETTERS)] ||
        strlen(name) > MAX_NAME_SIZE) {
        fail(error, CELLKEEP_INVALID,
             "a kernel's name is up to %d lower-case letters, digits, '_', '-' and '.', not '%s'",
             MAX_NAME_SIZE, name);
        return NULL;
    }
    AUTO_FREE char *kernels = path_of_kernelspecs(prefix);
    AUTO_FREE char *given = kernels ? text_format("%s/%s", kernels, name) : NULL;
    AUTO_FREE char *folder = given ? path_absolute(given) : NULL;
    AUTO_FREE char *package = folder ? text_format("%s/" BUNDLE_FOLDER, folder) : NULL;
    if (!package || text_find_invalid(folder, strlen(folder))) {
        fail(error, CELLKEEP_INVALID,
             "there is no usable folder for kernels; name one with --prefix");
        return NULL;
    }
    if (access(folder, F_OK) == 0 && access(package, F_OK) < 0) {
        fail(error, CELLKEEP_INVALID, "%s holds another kernel; choose another --name", folder);
        return NULL;
    }
    AUTO_FREE char *python = find_python(options, error);
    json_auto_t *spec = python ? make_spec(python, folder, name, options) : NULL;
    if (!python || put_in_place(folder, spec, error))
        return NULL;
    json_auto_t *answer = json_pack("{ss ss ss}", "name", name, "path", folder, "python", python);
    char *text = json_to_text(answer);
    if (!text)
        fail_memory(error);
    return text;
}
