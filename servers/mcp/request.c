#include "servers/mcp/request.h"

#include "support/lock.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

struct batch {
    struct outbox *outbox;
    atomic_size_t holders;
    pthread_mutex_t lock;
    /* A JSON array, without its closing bracket. */
    struct buffer answers;
};

struct batch *batch_new(struct outbox *outbox)
{
    struct batch *batch = malloc(sizeof *batch);
    if (batch)
        *batch = (struct batch){outbox, 1, PTHREAD_MUTEX_INITIALIZER, BUFFER(outbox->ceiling)};
    return batch;
}

void batch_release(struct batch *batch)
{
    if (!batch || --batch->holders)
        return;
    if (batch->answers.size && buffer_add(&batch->answers, "]\n"))
        outbox_add(batch->outbox, &batch->answers);
    buffer_free(&batch->answers);
    pthread_mutex_destroy(&batch->lock);
    free(batch);
}

/* Takes the message over. `batch` may be NULL. */
static void send_message(struct outbox *outbox, struct batch *batch, json_t *message)
{
    json_auto_t *own = message;
    AUTO_BUFFER text = BUFFER(outbox->ceiling);
    if (!json_write(&text, own, JSON_COMPACT))
        return;
    if (batch) {
        LOCK_SCOPE(&batch->lock);
        buffer_add(&batch->answers, batch->answers.size ? "," : "[");
        buffer_append(&batch->answers, text.data, text.size);
    } else if (buffer_add(&text, "\n")) {
        outbox_add(outbox, &text);
    }
}

struct request request_begin(struct outbox *outbox, struct batch *batch, const json_t *id)
{
    if (batch)
        batch->holders++;
    return (struct request){outbox, batch, json_deep_copy(id)};
}

void request_notify(const struct request *request, const char *method, json_t *params)
{
    send_message(request->outbox, NULL,
                 json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", params));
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
    json_t *message = json_pack("{ss sO* so}", "jsonrpc", "2.0", "id", request->id, kind, body);
    if (request_is_open(request))
        send_message(request->outbox, request->batch, message);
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
