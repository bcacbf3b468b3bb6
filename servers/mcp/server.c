#include "servers/mcp/server.h"

#include "servers/mcp/news.h"
#include "servers/mcp/tool_calls.h"
#include "support/handles.h"
#include "support/text.h"

#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"
#define OPTIONAL_ID_VERSION "2025-11-25"
#define MAX_BATCH 1000
#define CACHE_MS 60000

/* Newest first. Only the first has no handshake. */
static const char *const versions[] = {STATELESS_VERSION, "2025-11-25", "2025-06-18",
                                       BATCHING_VERSION, "2024-11-05"};

struct session_settings mcp_session_settings(const cellkeep_options *options)
{
    return (struct session_settings){
        .options = options,
        .max_sessions = 8,
        .max_calls = 64,
        /* Most clients give a call a minute. */
        .hold_timeout = 45,
        .starts_on_demand = true,
        .refuses_behind_background = true,
        .record =
            {
                .max_results = 64 * MIB,
                .max_code = 64 * MIB,
                /* About what an empty cell takes in the notebook. */
                .entry_cost = KIB,
                .on_result_left_out = "That output is left out: a session's record holds 64 MiB.",
                .on_full = "The session went on, but its record is full at 64 MiB of code.",
            },
        .on_ended = news_free,
    };
}

const char *mcp_known_version(const char *version)
{
    for (size_t i = 0; i < COUNT(versions); i++)
        if (text_equals(version, versions[i]))
            return versions[i];
    return NULL;
}

static json_t *all_versions(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT(versions); i++)
        json_array_append_new(list, json_string(versions[i]));
    return list;
}

static void reply_cacheable(struct request *request, json_t *result)
{
    /* Private, because the descriptions tell how this server was started. */
    if (request->stateless)
        json_object_update_new(result,
                               json_pack("{si ss}", "ttlMs", CACHE_MS, "cacheScope", "private"));
    request_reply(request, result);
}

static void initialize(struct mcp_client *client, struct request *request, json_t *params)
{
    const char *wanted = json_text_or(params, "protocolVersion", NULL);
    if (!wanted) {
        request_fail(request, RPC_INVALID_PARAMS, NULL, "initialize needs a protocolVersion");
        return;
    }
    const char *known = mcp_known_version(wanted);
    const char *agreed = known && known != versions[0] ? known : versions[1];
    client->handshake = agreed;
    request_reply(request, json_pack("{ss s{s{}} so}", "protocolVersion", agreed, "capabilities",
                                     "tools", "serverInfo", server_identity()));
}

static void discover(struct mcp_client *client, struct request *request, json_t *params)
{
    (void)client, (void)params;
    reply_cacheable(request, json_pack("{so s{s{}}}", "supportedVersions", all_versions(),
                                       "capabilities", "tools"));
}

static void ping(struct mcp_client *client, struct request *request, json_t *params)
{
    (void)client, (void)params;
    request_reply(request, json_object());
}

static void list_tools(struct mcp_client *client, struct request *request, json_t *params)
{
    (void)params;
    json_t *tools = tools_describe(sessions_settings(client->sessions), request->shares_default);
    reply_cacheable(request, json_pack("{so}", "tools", tools));
}

static void call_tool(struct mcp_client *client, struct request *request, json_t *params)
{
    const char *name = json_text_or(params, "name", "");
    json_t *arguments = json_object_get(params, "arguments");
    enum tool tool;
    if (!tool_find(sessions_settings(client->sessions)->options, name, &tool))
        request_fail(request, RPC_INVALID_PARAMS, NULL, "there is no tool '%s'", name);
    else if (arguments && !json_is_null(arguments) && !json_is_object(arguments))
        request_fail(request, RPC_INVALID_PARAMS, NULL, "the arguments must be an object");
    else
        tool_calls_submit(request, tool, arguments);
}

static const struct method {
    const char *name;
    void (*serve)(struct mcp_client *client, struct request *request, json_t *params);
    enum {
        BOTH_ERAS,
        HANDSHAKE_ERA,
        STATELESS_ERA
    } era;
} methods[] = {
    {"initialize", initialize, HANDSHAKE_ERA},    {"ping", ping, HANDSHAKE_ERA},
    {"server/discover", discover, STATELESS_ERA}, {"tools/list", list_tools, BOTH_ERAS},
    {"tools/call", call_tool, BOTH_ERAS},
};

/* Settles the request's era, or fails it. */
static void check_version(const struct mcp_client *client, struct request *request,
                          const struct method *method, const json_t *meta)
{
    const char *named = json_text_or(meta, VERSION_KEY, NULL);
    if (method->serve == initialize)
        return;
    if (!named) {
        if (method->era == STATELESS_ERA || (method->era == BOTH_ERAS && !client->handshake))
            request_fail(request, RPC_INVALID_PARAMS, NULL, "params._meta lacks " VERSION_KEY "%s",
                         method->era == BOTH_ERAS ? ", and no initialize came before" : "");
        return;
    }
    request->stateless = mcp_known_version(named) == versions[0] || method->era == STATELESS_ERA;
    if (!mcp_known_version(named))
        request_fail(request, RPC_UNSUPPORTED_VERSION,
                     json_pack("{so ss}", "supported", all_versions(), "requested", named),
                     "unsupported protocol version");
    else if (request->stateless && !json_is_object(json_object_get(meta, CAPABILITIES_KEY)))
        request_fail(request, RPC_INVALID_PARAMS, NULL, "params._meta lacks " CAPABILITIES_KEY);
    else if (request->stateless && method->era == HANDSHAKE_ERA)
        request_fail(request, RPC_METHOD_NOT_FOUND, NULL, "version %s has no %s", named,
                     method->name);
}

/* Integers too large for jansson are among the strings. */
static json_t *identifier(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_string(value) || json_is_integer(value) ? value : NULL;
}

/* An error for a message whose id cannot be read has none, as the schemas say from 2025-11-25 on.
 * The earlier ones require an id, so there it is JSON-RPC's null. */
static struct request begin_request(struct mcp_client *client, struct batch *batch,
                                    const json_t *message)
{
    const char *version = client->handshake;
    const json_t *id = identifier(message, "id");
    if (!id && version && strcmp(version, OPTIONAL_ID_VERSION) < 0)
        id = json_null();
    return request_begin(client, batch, id);
}

static void serve_request(struct mcp_client *client, struct request *request, const char *name,
                          json_t *params)
{
    const struct method *method = methods;
    while (method < methods + COUNT(methods) && !text_equals(method->name, name))
        method++;
    const json_t *meta = json_object_get(params, "_meta");
    request->progress_token = json_deep_copy(identifier(meta, "progressToken"));
    if (method == methods + COUNT(methods)) {
        request_fail(request, RPC_METHOD_NOT_FOUND, NULL, "there is no method '%s'", name);
        return;
    }
    check_version(client, request, method, meta);
    /* Without a handshake, a process is no conversation. */
    request->shares_default = !client->is_chat && (request->stateless || client->shares_owner);
    if (request_is_open(request) && client->transport->admit)
        client->transport->admit(request, name, params);
    if (request_is_open(request))
        method->serve(client, request, params);
}

static void serve_message(struct mcp_client *client, struct batch *batch, const json_t *message)
{
    const char *method = json_text_or(message, "method", NULL);
    json_t *params = json_object_get(message, "params");
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return;
    if (method && !json_object_get(message, "id")) {
        if (text_equals(method, "notifications/cancelled"))
            tool_calls_cancel(client, identifier(params, "requestId"));
        return;
    }
    struct request request = begin_request(client, batch, message);
    if (!method || !identifier(message, "id") ||
        !text_equals(json_text_or(message, "jsonrpc", NULL), "2.0"))
        request_fail(&request, RPC_INVALID_REQUEST, NULL,
                     "a request is an object with \"jsonrpc\": \"2.0\", a method, and an id that "
                     "is a string or an integer");
    else if (params && !json_is_null(params) && !json_is_object(params))
        request_fail(&request, RPC_INVALID_PARAMS, NULL, "params must be an object");
    else
        serve_request(client, &request, method, params);
}

void mcp_refuse(struct mcp_client *client, const char *outline, enum rpc_error code,
                const char *cause, const char *detail)
{
    json_auto_t *message = json_read(outline, strlen(outline), NULL);
    struct request request = begin_request(client, NULL, message);
    request_fail(&request, code, NULL, "%s%s", cause, detail);
}

static void serve_batch(struct mcp_client *client, const char *outline, const json_t *messages)
{
    size_t count = json_array_size(messages);
    if (!text_equals(client->handshake, BATCHING_VERSION)) {
        mcp_refuse(client, outline, RPC_INVALID_REQUEST, "batches need version ", BATCHING_VERSION);
    } else if (!count || count > MAX_BATCH) {
        mcp_refuse(client, outline, RPC_INVALID_REQUEST, "a batch holds 1 to 1,000 messages", "");
    } else {
        struct batch *batch = batch_new(client);
        for (size_t i = 0; i < count; i++)
            serve_message(client, batch, json_array_get(messages, i));
        batch_release(batch);
    }
}

void mcp_serve_text(struct mcp_client *client, const char *text, size_t size, const char *outline)
{
    /* json_read would repair it, and so change the code. */
    if (text_find_invalid(text, size)) {
        mcp_refuse(client, outline, RPC_PARSE_ERROR, "the message is not UTF-8", "");
        return;
    }
    json_error_t problem;
    json_auto_t *message = json_read(text, size, &problem);
    if (!message)
        mcp_refuse(client, outline, RPC_PARSE_ERROR, "the message is not JSON: ", problem.text);
    else if (json_is_array(message))
        serve_batch(client, outline, message);
    else
        serve_message(client, NULL, message);
}
