/* Answering JSON-RPC requests, at once or later, alone or in a batch. */
#pragma once

#include "servers/mcp/client.h"
#include "support/error.h"
#include "support/json.h"

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
};

/* Holds back the answers to a batch, which may come from any thread, until it has them all. */
struct batch *batch_new(struct mcp_client *client);
/* Says that no more requests will join. */
void batch_release(struct batch *batch);

/* A request ends at the first reply, failure or drop. After that it sends nothing. It
 * shares no JSON with its message, so it can move to another thread. */
struct request {
    struct mcp_client *client;
    struct batch *batch;
    json_t *id;
    json_t *progress_token;
    /* Of the protocol's era without a handshake. */
    bool stateless;
    /* Other conversations may use its default session. */
    bool shares_default;
    /* The transport's own. */
    void *data;
};

/* `batch` may be NULL, and so may `id`, which the answer then lacks. */
struct request request_begin(struct mcp_client *client, struct batch *batch, const json_t *id);
/* These take their JSON over. */
void request_reply(struct request *request, json_t *result);
PRINTF(4)
void request_fail(struct request *request, enum rpc_error code, json_t *data, const char *format,
                  ...);
/* Sends a notification about a request that is open. */
void request_notify(const struct request *request, const char *method, json_t *params);
void request_drop(struct request *request);

static inline bool request_is_open(const struct request *request)
{
    return request->client;
}

json_t *server_identity(void);
