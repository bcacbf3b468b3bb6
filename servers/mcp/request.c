#include "servers/mcp/request.h"

#include "support/lock.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#define MAX_MESSAGE_SIZE (2 * GIB)

struct batch {
    struct mcp_client *client;
    atomic_size_t holders;
    pthread_mutex_t lock;
    /* A JSON array, without its closing bracket. */
    struct buffer answers;
};

struct batch *batch_new(struct mcp_client *client)
{
    struct batch *batch = malloc(sizeof *batch);
    if (batch)
        *batch = (struct batch){client, 1, PTHREAD_MUTEX_INITIALIZER, BUFFER(MAX_MESSAGE_SIZE)};
    return batch;
}

void batch_release(struct batch *batch)
{
    if (!batch || --batch->holders)
        return;
    if (batch->answers.size && buffer_add(&batch->answers, "]"))
        batch->client->transport->send(batch->client, &batch->answers, true);
    buffer_free(&batch->answers);
    pthread_mutex_destroy(&batch->lock);
    free(batch);
}

static void send_message(const struct request *request, const json_t *message, bool is_answer)
{
    struct batch *batch = is_answer ? request->batch : NULL;
    AUTO_BUFFER text = BUFFER(MAX_MESSAGE_SIZE);
    if (!json_write(&text, message, JSON_COMPACT))
        return;
    if (batch) {
        LOCK_SCOPE(&batch->lock);
        buffer_add(&batch->answers, batch->answers.size ? "," : "[");
        buffer_append(&batch->answers, text.data, text.size);
    } else {
        request->client->transport->send(request->client, &text, is_answer);
    }
}

struct request request_begin(struct mcp_client *client, struct batch *batch, const json_t *id)
{
    if (batch)
        batch->holders++;
    return (struct request){client, batch, json_deep_copy(id)};
}

void request_notify(const struct request *request, const char *method, json_t *params)
{
    json_auto_t *message =
        json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", params);
    send_message(request, message, false);
}

static void end(struct request *request, const json_t *answer)
{
    batch_release(request->batch);
    if (request_is_open(request) && request->client->transport->end)
        request->client->transport->end(request, answer);
    json_decref(request->id);
    json_decref(request->progress_token);
    *request = (struct request){0};
}

void request_drop(struct request *request)
{
    end(request, NULL);
}

static void answer(struct request *request, const char *kind, json_t *body)
{
    json_auto_t *message =
        json_pack("{ss sO* so}", "jsonrpc", "2.0", "id", request->id, kind, body);
    if (request_is_open(request))
        send_message(request, message, true);
    end(request, message);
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
