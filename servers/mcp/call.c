#include "servers/mcp/call.h"

static cellkeep_status make_block(struct call *call, cellkeep_error **error)
{
    const json_t *code = json_object_get(call->arguments, "code");
    call->block = cellkeep_block_new(json_text_or(call->arguments, "language", NULL),
                                     json_string_value(code), json_string_length(code), error);
    if (!call->block)
        return CELLKEEP_INVALID;
    json_object_del(call->arguments, "code");
    /* False does not undo the server's --atomic. */
    if (json_is_true(json_object_get(call->arguments, "atomic")))
        cellkeep_block_set_atomic(call->block, true);
    double seconds;
    if (!json_to_number(json_object_get(call->arguments, "timeout"), &seconds))
        return CELLKEEP_OK;
    return cellkeep_block_set_timeout(call->block, seconds, error);
}

struct call *call_new(const cellkeep_options *options, enum tool tool, json_t *arguments,
                      cellkeep_error **error)
{
    if (tool_check(options, tool, arguments, error) != CELLKEEP_OK)
        return NULL;
    AUTO(call) *call = malloc(sizeof *call);
    if (!call)
        return fail_memory(error), NULL;
    *call = (struct call){
        .progress = progress_begin(), .tool = tool, .arguments = json_incref(arguments)};
    return tool != TOOL_EXECUTE || make_block(call, error) == CELLKEEP_OK ? TAKE(call) : NULL;
}

void call_free(struct call *call)
{
    if (!call)
        return;
    request_drop(&call->request);
    progress_free(&call->progress);
    json_decref(call->arguments);
    cellkeep_block_free(call->block);
    free(call);
}
