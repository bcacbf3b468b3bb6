#include "servers/mcp/server.h"

#include "support/handles.h"
#include "support/text.h"

#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"
#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"
#define BATCHING_VERSION "2025-03-26"
#define MAX_BATCH 1000
#define CACHE_MS 60000

/* Newest first. Only the first has no handshake. */
static const char *const versions[] = {"2026-07-28", "2025-11-25", "2025-06-18", BATCHING_VERSION,
                                       "2024-11-05"};

void server_init(struct server *server, const cellkeep_options *options, size_t max_sessions)
{
    *server = (struct server){
        .sessions = {.options = options, .limit = max_sessions},
        .lines = LINES(MAX_LINE_SIZE),
        .outbox = OUTBOX,
    };
}

void server_free(struct server *server)
{
    sessions_close(&server->sessions);
    lines_free(&server->lines);
    outbox_free(&server->outbox);
}

static const char *known_version(const char *version)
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

static void initialize(struct server *server, struct request *request, json_t *params)
{
    const char *wanted = json_text_or(params, "protocolVersion", NULL);
    if (!wanted) {
        request_fail(request, RPC_INVALID_PARAMS, NULL, "initialize needs a protocolVersion");
        return;
    }
    const char *known = known_version(wanted);
    server->handshake = known && known != versions[0] ? known : versions[1];
    request_reply(request, json_pack("{ss s{s{}} so}", "protocolVersion", server->handshake,
                                     "capabilities", "tools", "serverInfo", server_identity()));
}

static void discover(struct server *server, struct request *request, json_t *params)
{
    (void)server, (void)params;
    reply_cacheable(request, json_pack("{so s{s{}}}", "supportedVersions", all_versions(),
                                       "capabilities", "tools"));
}

static void ping(struct server *server, struct request *request, json_t *params)
{
    (void)server, (void)params;
    request_reply(request, json_object());
}

static void list_tools(struct server *server, struct request *request, json_t *params)
{
    (void)params;
    json_t *tools = tools_describe(server->sessions.options, server->sessions.limit);
    reply_cacheable(request, json_pack("{so}", "tools", tools));
}

static void call_tool(struct server *server, struct request *request, json_t *params)
{
    const char *name = json_text_or(params, "name", "");
    json_t *arguments = json_object_get(params, "arguments");
    enum tool tool;
    if (!tool_find(server->sessions.options, name, &tool))
        request_fail(request, RPC_INVALID_PARAMS, NULL, "there is no tool '%s'", name);
    else if (arguments && !json_is_null(arguments) && !json_is_object(arguments))
        request_fail(request, RPC_INVALID_PARAMS, NULL, "the arguments must be an object");
    else
        sessions_call(&server->sessions, request, tool, arguments);
}

static const struct method {
    const char *name;
    void (*serve)(struct server *server, struct request *request, json_t *params);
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
static void check_version(const struct server *server, struct request *request,
                          const struct method *method, const json_t *meta)
{
    const char *named = json_text_or(meta, VERSION_KEY, NULL);
    if (method->serve == initialize)
        return;
    if (!named) {
        if (method->era == STATELESS_ERA || (method->era == BOTH_ERAS && !server->handshake))
            request_fail(request, RPC_INVALID_PARAMS, NULL, "params._meta lacks " VERSION_KEY "%s",
                         method->era == BOTH_ERAS ? ", and no initialize came before" : "");
        return;
    }
    request->stateless = known_version(named) == versions[0] || method->era == STATELESS_ERA;
    if (!known_version(named))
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

static void serve_request(struct server *server, struct request *request, const char *name,
                          json_t *params)
{
    const struct method *method = methods;
    while (method < methods + COUNT(methods) && !text_equals(method->name, name))
        method++;
    const json_t *meta = json_object_get(params, "_meta");
    request->progress_token = json_incref(identifier(meta, "progressToken"));
    if (method == methods + COUNT(methods)) {
        request_fail(request, RPC_METHOD_NOT_FOUND, NULL, "there is no method '%s'", name);
        return;
    }
    check_version(server, request, method, meta);
    if (request_is_open(request))
        method->serve(server, request, params);
}

static void serve_message(struct server *server, struct batch *batch, const json_t *message)
{
    const char *method = json_text_or(message, "method", NULL);
    json_t *params = json_object_get(message, "params");
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return;
    if (method && !json_object_get(message, "id")) {
        if (text_equals(method, "notifications/cancelled"))
            sessions_cancel(&server->sessions, identifier(params, "requestId"));
        return;
    }
    struct request request = request_begin(&server->outbox, batch, identifier(message, "id"));
    if (!method || !request.id || !text_equals(json_text_or(message, "jsonrpc", NULL), "2.0"))
        request_fail(&request, RPC_INVALID_REQUEST, NULL,
                     "a request is an object with \"jsonrpc\": \"2.0\", a method, and an id that "
                     "is a string or an integer");
    else if (params && !json_is_null(params) && !json_is_object(params))
        request_fail(&request, RPC_INVALID_PARAMS, NULL, "params must be an object");
    else
        serve_request(server, &request, method, params);
}

static void refuse_line(struct server *server, enum rpc_error code, const char *cause,
                        const char *detail)
{
    const struct buffer *outline = &server->lines.outline;
    json_auto_t *message = json_read(buffer_text(outline), outline->size, NULL);
    struct request request = request_begin(&server->outbox, NULL, identifier(message, "id"));
    request_fail(&request, code, NULL, "%s%s", cause, detail);
}

static void serve_batch(struct server *server, const json_t *messages)
{
    size_t count = json_array_size(messages);
    if (!text_equals(server->handshake, BATCHING_VERSION)) {
        refuse_line(server, RPC_INVALID_REQUEST, "batches need version ", BATCHING_VERSION);
    } else if (!count || count > MAX_BATCH) {
        refuse_line(server, RPC_INVALID_REQUEST, "a batch holds 1 to 1,000 messages", "");
    } else {
        struct batch *batch = batch_new(&server->outbox);
        for (size_t i = 0; i < count; i++)
            serve_message(server, batch, json_array_get(messages, i));
        batch_release(batch);
    }
}

static void serve_line(struct server *server)
{
    if (server->lines.text.failed) {
        refuse_line(server, RPC_INVALID_REQUEST, "the message is over 100 MiB", "");
        return;
    }
    const char *text = buffer_text(&server->lines.text), *end = text + server->lines.text.size;
    if (text + strspn(text, " \t\r") == end)
        return;
    /* json_read would repair it, and so change the code. */
    if (text_find_invalid(text, (size_t)(end - text))) {
        refuse_line(server, RPC_PARSE_ERROR, "the message is not UTF-8", "");
        return;
    }
    json_error_t problem;
    json_auto_t *message = json_read(text, (size_t)(end - text), &problem);
    if (!message)
        refuse_line(server, RPC_PARSE_ERROR, "the message is not JSON: ", problem.text);
    else if (json_is_array(message))
        serve_batch(server, message);
    else
        serve_message(server, NULL, message);
}

void server_receive(struct server *server, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        done += lines_feed(&server->lines, data + done, size - done);
        if (server->lines.complete)
            serve_line(server);
    }
}
