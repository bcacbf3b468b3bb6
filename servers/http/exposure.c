#include "servers/http/exposure.h"

#include "servers/http/spool.h"
#include "support/handles.h"
#include "support/text.h"

#include <sys/stat.h>

#define VARIABLE "CELLKEEP_FOLDER_%zu"

static bool holds(const char *folder, const char *path)
{
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    return real && (text_equals(folder, "/") ||
                    (text_starts(real, folder) && strchr("/", real[strlen(folder)])));
}

cellkeep_status exposure_check_folder(const struct http_settings *settings, const char *folder,
                                      cellkeep_error **error)
{
    const cellkeep_options *options = settings->sessions.options;
    const char *const secrets[] = {
        settings->tokens_file,
        settings->key_file,
        cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR),
        cellkeep_options_text(options, CELLKEEP_OPTION_OUTPUT_DIR),
        cellkeep_options_text(options, CELLKEEP_OPTION_UNDO_DIR),
        settings->sessions.store.dir,
        spool_folder(),
    };
    AUTO_FREE char *real = realpath(folder, NULL);
    for (size_t i = 0; real && i < COUNT(secrets); i++)
        if (holds(real, secrets[i]))
            return fail(error, CELLKEEP_INVALID,
                        "code is given %s, and so could read %s; keep the two apart", real,
                        secrets[i]);
    return CELLKEEP_OK;
}

static cellkeep_status check_volumes(const struct http_settings *settings, cellkeep_error **error)
{
    const cellkeep_options *options = settings->sessions.options;
    const char *volume;
    for (size_t i = 0; (volume = cellkeep_options_item(options, CELLKEEP_OPTION_VOLUME, i)); i++) {
        AUTO_FREE char *source = strndup(volume, strcspn(volume, ":"));
        if (!source)
            return fail_memory(error);
        /* Any other is the name of a volume of the engine's. */
        if (*source == '.' || strchr(source, '/'))
            TRY(exposure_check_folder(settings, source, error));
    }
    return CELLKEEP_OK;
}

/* The server's options, without what is one owner's or takes time. */
static cellkeep_status make_trial(cellkeep_options *options, char *const folders[2],
                                  cellkeep_error **error)
{
    static const cellkeep_option left_out[] = {CELLKEEP_OPTION_WORK_DIR, CELLKEEP_OPTION_OUTPUT_DIR,
                                               CELLKEEP_OPTION_INIT, CELLKEEP_OPTION_PRELOAD};
    for (size_t i = 0; i < COUNT(left_out); i++)
        TRY(cellkeep_options_set_text(options, left_out[i], NULL, error));
    for (size_t i = 0; i < 2; i++) {
        AUTO_FREE char *variable = text_format(VARIABLE "=%s", i, folders[i] ? folders[i] : "");
        if (!variable)
            return fail_memory(error);
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_ENV, variable, error));
    }
    return CELLKEEP_OK;
}

/* A sandbox may have another folder at the same path, so it must be the very one. */
static cellkeep_status look_for(cellkeep_executor *executor, size_t index, const char *folder,
                                cellkeep_error **error)
{
    struct stat status;
    if (!folder || stat(folder, &status) < 0)
        return CELLKEEP_OK;
    AUTO_FREE char *code = text_format("test \"$(stat -c %%d:%%i \"$" VARIABLE "\")\" = %ju:%ju",
                                       index, (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    if (!code)
        return fail_memory(error);
    AUTO(cellkeep_error) *cause = NULL;
    AUTO(cellkeep_block) *block = cellkeep_block_new("sh", code, strlen(code), &cause);
    AUTO(cellkeep_result) *result =
        block ? cellkeep_executor_execute(executor, block, &cause) : NULL;
    if (!result)
        return fail_with(error, &cause);
    if (cellkeep_result_exit_code(result) != 0)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_INVALID,
                "every owner's code could read %s, which holds the tokens or the key; keep them "
                "in a folder of their own, and name that with --hide",
                folder);
}

/* NULL for a file that has no path, such as a pipe. */
static char *folder_of(const char *file)
{
    char *real = file ? realpath(file, NULL) : NULL;
    if (real) {
        char *slash = strrchr(real, '/');
        slash[slash == real] = '\0';
    }
    return real;
}

/* What a sandbox shows depends on the machine and on its Python, so one is asked. To hide just the
 * file would not do: an editor puts another in its place, which running sandboxes then see. */
static cellkeep_status check_sandbox(const struct http_settings *settings, cellkeep_error **error)
{
    AUTO_FREE char *of_tokens = folder_of(settings->tokens_file);
    AUTO_FREE char *of_key = folder_of(settings->key_file);
    char *const folders[] = {of_tokens, of_key};
    AUTO(cellkeep_options) *options = cellkeep_options_copy(settings->sessions.options);
    if (!options)
        return fail_memory(error);
    TRY(make_trial(options, folders, error));
    AUTO(cellkeep_error) *cause = NULL;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, &cause);
    if (!executor)
        return fail_with(error, &cause);
    TRY(cellkeep_executor_start(executor, error));
    for (size_t i = 0; i < COUNT(folders); i++)
        TRY(look_for(executor, i, folders[i], error));
    return CELLKEEP_OK;
}

cellkeep_status exposure_check(const struct http_settings *settings, cellkeep_error **error)
{
    return cellkeep_options_flag(settings->sessions.options, CELLKEEP_OPTION_SANDBOX)
               ? check_sandbox(settings, error)
               : check_volumes(settings, error);
}
