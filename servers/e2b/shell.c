#include "servers/e2b/shell.h"

#include "servers/http/microhttpd.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"
#include "support/waiting.h"

/* `begun` and `error` are from beginning the operation. Returns its DONE, unless it has failed. */
static cellkeep_event *await(struct shell *shell, cellkeep_status begun, cellkeep_error **error,
                             struct refusal *refusal)
{
    struct pollfd sources[] = {{cellkeep_executor_fd(shell->executor), POLLIN},
                               {shell->client, POLLRDHUP},
                               {shell->sandbox->down_bell, POLLIN}};
    while (begun == CELLKEEP_OK) {
        AUTO(cellkeep_event) *event = cellkeep_executor_next_event(shell->executor);
        if (event && cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE) {
            if (sources[2].fd < 0)
                refuse_for_absence(refusal);
            else if (cellkeep_event_error(event))
                refuse_for_library(refusal, cellkeep_event_error(event));
            else
                return TAKE(event);
            return NULL;
        }
        if (event) {
            if (shell->handler)
                shell->handler(event, shell->data);
            continue;
        }
        poll_until(sources, COUNT(sources), NEVER);
        if (sources[2].revents) {
            shell->is_broken = true;
            cellkeep_executor_begin_stop(shell->executor, NULL);
            sources[2].fd = -1;
        } else if (sources[1].revents) {
            cellkeep_executor_cancel(shell->executor);
            sources[1].fd = -1;
        }
        cellkeep_executor_dispatch(shell->executor);
    }
    refuse_for_library(refusal, *error);
    return NULL;
}

static void shell_free(struct shell *shell)
{
    cellkeep_executor_free(shell->executor);
    free(shell);
}

static struct shell *take_idle(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->lock);
    struct shell *shell = sandbox->idle_shells;
    if (shell)
        sandbox->idle_shells = TAKE(shell->next);
    return shell;
}

static bool start(struct shell *shell, struct refusal *refusal)
{
    AUTO(cellkeep_error) *error = NULL;
    cellkeep_executor_free(shell->executor);
    shell->executor = session_new_executor_beside(sandbox_session(shell->sandbox), "", &error);
    shell->is_broken = true;
    if (!shell->executor)
        return refuse_for_library(refusal, error);
    AUTO(cellkeep_event) *done =
        await(shell, cellkeep_executor_begin_start(shell->executor, &error), &error, refusal);
    shell->is_broken = !done;
    return done;
}

struct shell *shell_take(struct sandbox *sandbox, int client, struct refusal *refusal)
{
    AUTO(shell) *shell = take_idle(sandbox);
    if (!shell && !(shell = calloc(1, sizeof *shell))) {
        refuse_for_memory(refusal);
        return NULL;
    }
    *shell = (struct shell){sandbox, shell->executor, client};
    return shell->executor || start(shell, refusal) ? TAKE(shell) : NULL;
}

void shell_give(struct shell *shell)
{
    if (!shell)
        return;
    if (shell->is_broken) {
        shell_free(shell);
        return;
    }
    LOCK_SCOPE(&shell->sandbox->lock);
    shell->next = shell->sandbox->idle_shells;
    shell->sandbox->idle_shells = shell;
}

void shells_free(struct sandbox *sandbox)
{
    for (struct shell *shell = sandbox->idle_shells; shell; shell = shell->next)
        cellkeep_executor_begin_stop(shell->executor, NULL);
    for (struct shell *shell; (shell = take_idle(sandbox));)
        shell_free(shell);
}

static cellkeep_result *execute(struct shell *shell, const cellkeep_block *block,
                                struct refusal *refusal)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_event) *done = await(
        shell, cellkeep_executor_begin_execute(shell->executor, block, &error), &error, refusal);
    shell->is_broken = !done;
    return done ? cellkeep_event_take_result(done) : NULL;
}

cellkeep_result *shell_run(struct shell *shell, const struct buffer *script, double timeout,
                           struct refusal *refusal)
{
    AUTO(cellkeep_error) *error = NULL;
    if (script->failed) {
        refuse(refusal, MHD_HTTP_BAD_REQUEST, "request", "that is over %zu MiB",
               script->ceiling / MIB);
        return NULL;
    }
    AUTO(cellkeep_block) *block = cellkeep_block_new("bash", script->data, script->size, &error);
    if (!block || cellkeep_block_set_timeout(block, timeout, &error) != CELLKEEP_OK) {
        refuse_for_library(refusal, error);
        return NULL;
    }
    cellkeep_block_set_atomic(block, false);
    /* Code may have killed its supervisor while it was idle. Then the block has not begun. */
    cellkeep_result *result = execute(shell, block, &(struct refusal){0});
    if (result || shell->sandbox->is_going_down) {
        if (!result)
            refuse_for_absence(refusal);
        return result;
    }
    return start(shell, refusal) ? execute(shell, block, refusal) : NULL;
}

static void keep_stdout(cellkeep_event *event, void *printed)
{
    size_t size;
    const char *text = cellkeep_event_text(event, &size);
    if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_STDOUT)
        buffer_append(printed, text, size);
}

bool shell_ask(struct shell *shell, const struct buffer *script, struct buffer *printed,
               struct refusal *refusal)
{
    shell->handler = printed ? keep_stdout : NULL;
    shell->data = printed;
    AUTO(cellkeep_result) *result = shell_run(shell, script, 0, refusal);
    shell->handler = NULL;
    if (result && cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK)
        return refuse(refusal, MHD_HTTP_INTERNAL_SERVER_ERROR, "call",
                      "that failed in the sandbox: %.900s", cellkeep_result_output(result, NULL));
    return result;
}

json_int_t shell_measure(struct shell *shell, const char *path)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_event) *done =
        await(shell, cellkeep_executor_begin_list_files(shell->executor, path, &error), &error,
              &(struct refusal){0});
    size_t size = 0;
    const char *text = done ? cellkeep_event_text(done, &size) : "";
    json_auto_t *listing = json_read(text, size, NULL);
    const json_t *first = json_array_get(json_object_get(listing, "files"), 0);
    bool is_it = text_equals(json_text_or(first, "path", NULL), path) &&
                 text_equals(json_text_or(first, "type", NULL), "file");
    return is_it ? json_integer_value(json_object_get(first, "size")) : -1;
}

bool shell_put(struct shell *shell, const char *local_path, const char *path,
               struct refusal *refusal)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_event) *done =
        await(shell, cellkeep_executor_begin_put_file(shell->executor, local_path, path, &error),
              &error, refusal);
    return done;
}

bool shell_get(struct shell *shell, const char *path, const char *local_path,
               struct refusal *refusal)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_event) *done =
        await(shell, cellkeep_executor_begin_get_file(shell->executor, path, local_path, &error),
              &error, refusal);
    return done;
}
