/* The executor object, its rounds, and how operations begin and end. */
#include "executors/core/executor.h"

#include "executors/core/server_tools.h"
#include "executors/model/options.h"
#include "executors/model/tools_file.h"
#include "executors/places/listening.h"
#include "executors/runners/command/command.h"
#include "executors/runners/kernel/kernel.h"
#include "executors/saving/autosave.h"
#include "support/handles.h"
#include "support/json.h"

/* Both bound one dispatch, so that a flood in one executor cannot starve another's deadline. */
#define MAX_ROUNDS 8
#define MAX_DISPATCH_TIME (2 * MILLISECOND)

const char *cellkeep_version(void)
{
    return CELLKEEP_VERSION;
}

void cellkeep_text_free(char *text)
{
    free(text);
}

static cellkeep_status assemble(cellkeep_executor *executor, const cellkeep_options *options,
                                cellkeep_error **error)
{
    executor->options = cellkeep_options_copy(options);
    tool_calls_init(&executor->tool_calls, &executor->loop, &executor->events, executor->options);
    if (!executor->options)
        return fail_memory(error);
    TRY(options_check(executor->options, error));
    TRY(tools_file_check_hidden(executor->options, error));
    executor->place = place_new(&executor->loop, &executor->events, executor->options, error);
    if (!executor->place)
        return CELLKEEP_INVALID;
    executor->workspace = place_workspace(executor->place);
    executor->limits = place_limits(executor->place);
    TRY(loop_open(&executor->loop, error));
    TRY(server_tools_make(executor, error));
    struct runner_context context = {executor->place, &executor->loop, &executor->events,
                                     executor->options};
    if (options_are_command(executor->options)) {
        executor->runner = command_runner_new(context, false);
    } else if ((executor->shell = command_runner_new(context, true))) {
        executor->runner = kernel_runner_new(context);
    }
    return executor->runner ? CELLKEEP_OK : fail_memory(error);
}

cellkeep_executor *cellkeep_executor_new(const cellkeep_options *options, cellkeep_error **error)
{
    AUTO(cellkeep_executor) *executor = malloc(sizeof *executor);
    if (!executor) {
        fail_memory(error);
        return NULL;
    }
    *executor =
        (cellkeep_executor){.loop = LOOP_CLOSED, .output_dir = OUTPUT_DIR_CLOSED, .pid = getpid()};
    return assemble(executor, options, error) == CELLKEEP_OK ? TAKE(executor) : NULL;
}

void cellkeep_executor_free(cellkeep_executor *executor)
{
    if (!executor || executor->pid != getpid())
        return;
    executor->handler = NULL;
    if ((executor->place && place_phase(executor->place) != PLACE_CLOSED) ||
        executor->operation.type)
        cellkeep_executor_stop(executor);
    pool_leave(executor);
    tool_calls_free(&executor->tool_calls);
    server_tools_free(executor->server_tools);
    place_listener_free(executor->tools_listener);
    runner_free(executor->runner);
    runner_free(executor->shell);
    place_free(executor->place);
    json_decref(executor->resumed);
    json_decref(executor->not_forked);
    json_decref(executor->seed);
    autosave_free(executor->autosave);
    file_history_clear(&executor->file_history);
    steps_clear(&executor->steps);
    events_clear(&executor->events);
    output_dir_close(&executor->output_dir);
    loop_close(&executor->loop);
    cellkeep_options_free(executor->options);
    free(executor);
}

void cellkeep_executor_cancel(cellkeep_executor *executor)
{
    executor->cancels++;
    loop_ring(&executor->loop);
}

bool executor_has_checkpoints(const cellkeep_executor *executor)
{
    const struct state_ops *state = executor->runner->ops->state;
    return state && state->has_checkpoints(executor->runner);
}

void executor_settle_preload(cellkeep_executor *executor, bool runs_it)
{
    struct runner *runner = executor->runner;
    bool was_deferred = runner->defers_preload;
    runner->defers_preload = false;
    if (was_deferred && runs_it && runner->ops->state && runner->phase == RUNNER_IDLE)
        runner->ops->state->preload(runner);
}

bool executor_can_be_atomic(const cellkeep_executor *executor)
{
    return executor->runner->ops->state ? executor_has_checkpoints(executor)
                                        : workspace_undoes_files(executor->workspace);
}

const char *executor_unprotected(const cellkeep_executor *executor)
{
    if (!executor->runner->ops->state)
        return "a command executor keeps no state";
    if (!executor_has_checkpoints(executor))
        return "this kernel has no checkpoints";
    if (!cellkeep_options_flag(executor->options, CELLKEEP_OPTION_CHECKPOINTS))
        return "checkpoints are off";
    const char *gap = executor->runner->gap.cause;
    return *gap ? gap : NULL;
}

bool cellkeep_executor_can_run(const cellkeep_executor *executor, const char *language)
{
    char name[LANGUAGE_SIZE];
    language_from_tag(name, language);
    return !*name || executor->runner->ops->accepts(executor->runner, name) ||
           (executor->shell && executor->shell->ops->accepts(executor->shell, name));
}

const char *cellkeep_executor_language(const cellkeep_executor *executor)
{
    return executor->runner->language;
}

const char *cellkeep_executor_work_dir(const cellkeep_executor *executor)
{
    return place_folder_for_caller(executor->place, WORK_FOLDER);
}

char *cellkeep_executor_describe(const cellkeep_executor *executor)
{
    const struct runner *runner = executor->runner;
    json_auto_t *description =
        json_pack("{ss ss}", "executor", runner->ops->name, "language", runner->language);
    place_describe(executor->place, description);
    const char *output_dir = executor->output_dir.path;
    json_object_set_new(description, "output_dir",
                        output_dir ? json_string(output_dir) : json_null());
    json_object_set_new(description, "checkpoints",
                        json_boolean(executor_has_checkpoints(executor)));
    json_object_set_new(description, "kernelspec", json_null());
    json_object_set_new(description, "language_info", json_null());
    json_object_set(description, "resumed", executor->resumed ? executor->resumed : json_null());
    json_object_set(description, "not_restored",
                    executor->not_forked ? executor->not_forked : json_null());
    json_object_set_new(description, "tools", server_tools_list(executor->server_tools));
    const char *gap = executor_unprotected(executor);
    json_object_set_new(description, "unprotected", gap ? json_string(gap) : json_null());
    if (runner->ops->state)
        runner->ops->state->describe(runner, description);
    return json_to_text(description);
}

int cellkeep_executor_fd(const cellkeep_executor *executor)
{
    return executor->loop.fd;
}

void cellkeep_executor_dispatch(cellkeep_executor *executor)
{
    int64_t until = clock_now() + MAX_DISPATCH_TIME;
    int rounds = 0;
    do {
        loop_begin_round(&executor->loop);
        place_advance(executor->place);
        executor->runner->ops->advance(executor->runner);
        if (executor->shell)
            executor->shell->ops->advance(executor->shell);
        tools_advance(executor);
        if (executor->operation.type)
            executor->operation.type->advance(executor, false);
        else
            preparation_advance_idle(executor);
        server_tools_advance(executor->server_tools, executor->operation.type);
    } while (loop_wants_again(&executor->loop) && ++rounds < MAX_ROUNDS && clock_now() < until);
    loop_end_round(&executor->loop);
}

cellkeep_event *cellkeep_executor_next_event(cellkeep_executor *executor)
{
    return events_take(&executor->events);
}

cellkeep_status cellkeep_executor_send_input(cellkeep_executor *executor, const char *line,
                                             cellkeep_error **error)
{
    const struct state_ops *state = executor->runner->ops->state;
    if (!state || !state->send_input(executor->runner, line))
        return fail(error, CELLKEEP_INVALID, "no block is waiting for input");
    loop_ring(&executor->loop);
    return CELLKEEP_OK;
}
