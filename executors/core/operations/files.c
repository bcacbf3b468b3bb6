/* Putting, getting and listing files. */
#include "executors/core/executor.h"

#include "filetree/own_files.h"
#include "filetree/rules/file_rules.h"
#include "support/files.h"
#include "support/text.h"

#include <limits.h>

/* Gives the path below the work directory, with no part that is empty or ".". */
static cellkeep_status make_plain(const struct place *place, const char *given, char **plain,
                                  cellkeep_error **error)
{
    const char *path = given;
    if (*given == '/' && !(path = path_below(given, place_folder(place, WORK_FOLDER))))
        path = path_below(given, place_folder_for_caller(place, WORK_FOLDER));
    AUTO_BUFFER parts = BUFFER(PATH_MAX - 1);
    for (size_t size; path && *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        if (size == 2 && text_starts(path, ".."))
            break;
        if (size != 1 || *path != '.')
            buffer_printf(&parts, "%s%.*s", parts.size ? "/" : "", (int)size, path);
    }
    if (!path || *path)
        return fail(error, CELLKEEP_INVALID,
                    "the path %.200s is not inside the work directory; give a relative one, "
                    "without \"..\"",
                    given);
    if (parts.failed)
        return fail(error, CELLKEEP_INVALID, "the path %.200s... is too long", given);
    return (*plain = strdup(buffer_text(&parts))) ? CELLKEEP_OK : fail_memory(error);
}

/* The name of a file that a result has named in the output directory, or NULL. Code in a closed
 * place cannot reach those. */
static const char *saved_output_name(const struct output_dir *folder, const char *path)
{
    const char *rest = folder->path ? path_below(path, folder->path) : NULL;
    return rest && fnmatch(OUTPUT_FILE_PATTERN, rest, FNM_PATHNAME) == 0 ? rest : NULL;
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    const struct file_order *order = operation->state;
    cellkeep_event *done = operation->done;
    bool is_cancelled = now || operation_is_cancelled(executor);
    if (is_cancelled)
        workspace_cancel_transfer(executor->workspace, false);
    if (operation->step == OPERATION_WAITING && !is_cancelled) {
        enum readiness readiness = preparation_advance(executor);
        if (readiness == FAILED)
            operation_finish(executor);
        if (readiness != READY)
            return;
        if (order->kind == ORDER_PUT &&
            !limits_weigh_file(executor->limits, order->local_path, &done->error))
            return;
        operation->step = OPERATION_RUNNING;
        if (!done->error)
            workspace_begin_order(executor->workspace, order);
    }
    if (!done->error && (operation->step == OPERATION_WAITING || now))
        fail(&done->error, CELLKEEP_CANCELLED, "the transfer was cancelled");
    else if (workspace_is_transferring(executor->workspace))
        return;
    else if (!done->error)
        workspace_take_transfer(executor->workspace, &done->text, &done->error);
    if (order->kind == ORDER_PUT)
        limits_count_files_again(executor->limits);
    done->size = done->text ? strlen(done->text) : 0;
    operation_finish(executor);
}

static void free_order(void *state)
{
    AUTO_FREE struct file_order *order = state;
    free(order->path);
    free(order->local_path);
    free(order->folder);
}

static const struct operation_type files_type = {advance, free_order};

static cellkeep_status begin(cellkeep_executor *executor, enum order_kind kind, const char *path,
                             const char *local_path, cellkeep_error **error)
{
    AUTO_FREE char *plain = NULL;
    AUTO_FREE char *absolute = NULL;
    const char *saved = kind == ORDER_GET ? saved_output_name(&executor->output_dir, path) : NULL;
    /* By its descriptor, since code may have put a link in its place. */
    AUTO_FREE char *folder =
        saved ? text_format("/proc/self/fd/%d", executor->output_dir.fd) : NULL;
    if (saved && !folder)
        return fail_memory(error);
    if (executor->started)
        TRY(make_plain(executor->place, saved ? saved : path, &plain, error));
    if (plain && kind != ORDER_LIST && (!*plain || text_ends(path, "/")))
        return fail(error, CELLKEEP_INVALID, "the path \"%.200s\" names no file", path);
    if (local_path && !(absolute = path_absolute(local_path)))
        return fail_errno(error, CELLKEEP_INVALID, "cannot find %s", local_path);
    struct file_order *order = malloc(sizeof *order);
    if (!order)
        return fail_memory(error);
    *order = (struct file_order){kind, TAKE(plain), TAKE(absolute), TAKE(folder)};
    TRY(operation_open(executor, &files_type, order, error));
    return operation_launch(executor);
}

static const char *last_part(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

cellkeep_status cellkeep_executor_begin_put_file(cellkeep_executor *executor,
                                                 const char *local_path, const char *path,
                                                 cellkeep_error **error)
{
    if (!local_path || !*local_path)
        return fail(error, CELLKEEP_INVALID, "name the file to put");
    return begin(executor, ORDER_PUT, path ? path : last_part(local_path), local_path, error);
}

cellkeep_status cellkeep_executor_begin_get_file(cellkeep_executor *executor, const char *path,
                                                 const char *local_path, cellkeep_error **error)
{
    if (!path)
        return fail(error, CELLKEEP_INVALID, "name the file to get");
    return begin(executor, ORDER_GET, path, local_path ? local_path : last_part(path), error);
}

cellkeep_status cellkeep_executor_begin_list_files(cellkeep_executor *executor, const char *path,
                                                   cellkeep_error **error)
{
    return begin(executor, ORDER_LIST, path ? path : "", NULL, error);
}

cellkeep_status cellkeep_executor_put_file(cellkeep_executor *executor, const char *local_path,
                                           const char *path, cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_put_file(executor, local_path, path, error);
    return operation_await(executor, begun, error);
}

cellkeep_status cellkeep_executor_get_file(cellkeep_executor *executor, const char *path,
                                           const char *local_path, cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_get_file(executor, path, local_path, error);
    return operation_await(executor, begun, error);
}

char *cellkeep_executor_list_files(cellkeep_executor *executor, const char *path,
                                   cellkeep_error **error)
{
    cellkeep_status begun = cellkeep_executor_begin_list_files(executor, path, error);
    return operation_await_text(executor, begun, error);
}
