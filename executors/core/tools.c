/* An executor's tools: what the caller says of them, and their part in each block. */
#include "executors/core/executor.h"

#include "executors/model/options.h"
#include "executors/places/listening.h"
#include "support/json.h"
#include "support/text.h"

/* The interrupt should reach code before its calls fail. They must then fail, since the code may
 * wait for threads that wait for tools. */
#define HEAD_START_OF_INTERRUPT (200 * MILLISECOND)

cellkeep_status tools_check_runner(const cellkeep_executor *executor, cellkeep_error **error)
{
    const struct state_ops *state = executor->runner->ops->state;
    if (state && state->can_have_tools(executor->runner))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNSUPPORTED, "tools need the bundled Python kernel or ipykernel");
}

cellkeep_status cellkeep_executor_set_tool(cellkeep_executor *executor, const char *name,
                                           const char *signature, const char *doc,
                                           cellkeep_error **error)
{
    if (executor->started)
        TRY(tools_check_runner(executor, error));
    TRY(cellkeep_options_set_tool(executor->options, name, signature, doc, error));
    executor->tools_version++;
    return CELLKEEP_OK;
}

void cellkeep_executor_remove_tool(cellkeep_executor *executor, const char *name)
{
    if (json_object_del(options_tools(executor->options), name) == 0)
        executor->tools_version++;
}

cellkeep_status cellkeep_executor_answer_call(cellkeep_executor *executor, size_t id,
                                              const void *value, size_t size,
                                              cellkeep_error **error)
{
    json_error_t problem;
    json_auto_t *json = json_read(value, strnlen(value, size), &problem);
    if (!json)
        return fail(error, CELLKEEP_INVALID, "a tool's answer must be JSON: %s", problem.text);
    return tool_calls_answer(&executor->tool_calls, id, TOOL_OK, tool_frame("", value, size),
                             error);
}

cellkeep_status cellkeep_executor_fail_call(cellkeep_executor *executor, size_t id,
                                            const char *exception, const char *message,
                                            cellkeep_error **error)
{
    exception = exception && *exception ? exception : "RuntimeError";
    message = message ? message : "";
    return tool_calls_answer(&executor->tool_calls, id, TOOL_ERROR,
                             tool_frame(exception, message, strlen(message)), error);
}

cellkeep_status cellkeep_executor_refuse_call(cellkeep_executor *executor, size_t id,
                                              const char *reason, cellkeep_error **error)
{
    bool has_reason = reason && *reason;
    AUTO_FREE char *message =
        text_format("the call was refused%s%s", has_reason ? ": " : "", has_reason ? reason : "");
    if (!message)
        return fail_memory(error);
    return tool_calls_answer(&executor->tool_calls, id, TOOL_REFUSED,
                             tool_frame("PermissionError", message, strlen(message)), error);
}

cellkeep_status cellkeep_executor_pass_call(cellkeep_executor *executor, size_t id,
                                            cellkeep_error **error)
{
    return tool_calls_answer(&executor->tool_calls, id, TOOL_UNANSWERED, BUFFER(0), error);
}

cellkeep_status tools_listen(cellkeep_executor *executor, cellkeep_error **error)
{
    /* Even with no tool left, since the kernel may still have some. */
    if (executor->tools_listener || !options_tools(executor->options))
        return CELLKEEP_OK;
    executor->tools_listener = place_listen(executor->place);
    return executor->tools_listener ? CELLKEEP_OK : fail_memory(error);
}

void tools_begin_block(cellkeep_executor *executor)
{
    if (!executor->tools_listener)
        return;
    AUTO_FREE char *path = place_listener_path(executor->tools_listener);
    json_decref(executor->runner->tools);
    executor->runner->tools =
        json_pack("{ss sI}", "socket", path, "version", (json_int_t)executor->tools_version);
    tool_calls_begin_block(&executor->tool_calls);
}

void tools_advance(cellkeep_executor *executor)
{
    struct tool_calls *calls = &executor->tool_calls;
    if (!executor->tools_listener)
        return;
    if (calls->is_open && executor->operation.ladder.verdict != CELLKEEP_OUTCOME_OK)
        tool_calls_cut_off(calls,
                           HEAD_START_OF_INTERRUPT + place_traits(executor->place)->network_margin);
    int fd;
    for (int i = 0;
         i < LOOP_MAX_READY && (fd = place_listener_accept(executor->tools_listener)) >= 0; i++)
        tool_calls_admit(calls, fd);
    tool_calls_advance(calls);
}
