#include "servers/mcp/request.h"

#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

struct batch {
    struct outbox *outbox;
    json_t *answers;
    size_t holders;
};

struct batch *batch_new(struct outbox *outbox)
{
    struct batch *batch = malloc(sizeof *batch);
    if (batch)
        *batch = (struct batch){outbox, json_array(), .holders = 1};
    return batch;
}

void batch_release(struct batch *batch)
{
    if (!batch || --batch->holders)
        return;
    if (json_array_size(batch->answers))
        outbox_add(batch->outbox, json_incref(batch->answers));
    json_decref(batch->answers);
    free(batch);
}

struct request request_begin(struct outbox *outbox, struct batch *batch, json_t *id)
{
    if (batch)
        batch->holders++;
    return (struct request){outbox, batch, json_incref(id)};
}

void request_drop(struct request *request)
{
    batch_release(request->batch);
    json_decref(request->id);
    json_decref(request->progress_token);
    *request = (struct request){0};
}

static void answer(struct request *request, const char *kind, json_t *body)
{
    json_t *message = json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", request->id, kind, body);
    if (request->batch)
        json_array_append_new(request->batch->answers, message);
    else if (request_is_open(request))
        outbox_add(request->outbox, message);
    else
        json_decref(message);
    request_drop(request);
}

json_t *server_identity(void)
{
    return json_pack("{ss ss}", "name", "cellkeep", "version", cellkeep_version());
}

void request_reply(struct request *request, json_t *result)
{
    if (!result) {
        request_fail(request, RPC_INTERNAL_ERROR, NULL, "out of memory");
        return;
    }
    if (request->stateless) {
        json_auto_t *common = json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                        "io.modelcontextprotocol/serverInfo", server_identity());
        json_object_update_recursive(result, common);
    }
    answer(request, "result", result);
}

void request_fail(struct request *request, enum rpc_error code, json_t *data, const char *format,
                  ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    answer(request, "error",
           json_pack("{si so so*}", "code", code, "message",
                     json_from_bytes(message, strlen(message)), "data", data));
}
