#include "sessions/call.h"

#include "sessions/sessions.h"

#include <string.h>

struct call *call_new(const struct call_handlers *handlers, enum call_operation operation,
                      const char *caller, void *data)
{
    AUTO(call) *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (struct call){
        .handlers = handlers, .operation = operation, .caller = strdup(caller), .data = data};
    return call->caller ? TAKE(call) : NULL;
}

void call_free(struct call *call)
{
    if (!call)
        return;
    session_unref(call->fork);
    cellkeep_fork_options_free(call->fork_options);
    cellkeep_block_free(call->block);
    cellkeep_notebook_free(call->notebook);
    free(call->caller);
    free(call);
}

cellkeep_status call_set_handle(struct call *call, const char *handle, cellkeep_error **error)
{
    size_t size = strlen(handle) + 1;
    if (size > HANDLE_SIZE)
        return fail(error, CELLKEEP_INVALID, "'%.64s' is not the handle of a background block",
                    handle);
    memcpy(call->watch.handle, handle, size);
    return CELLKEEP_OK;
}
