#include "servers/mcp/server.h"

#include "servers/mcp/news.h"
#include "servers/mcp/tool_calls.h"
#include "support/handles.h"
#include "support/text.h"

#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"
#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"
#define BATCHING_VERSION "2025-03-26"
#define OPTIONAL_ID_VERSION "2025-11-25"
#define MAX_BATCH 1000
#define CACHE_MS 60000
#define MAX_OUTBOX (2 * GIB)

/* Newest first. Only the first has no handshake. */
static const char *const versions[] = {"2026-07-28", "2025-11-25", "2025-06-18", BATCHING_VERSION,
                                       "2024-11-05"};

struct session_settings mcp_session_settings(const cellkeep_options *options)
{
    return (struct session_settings){
        .options = options,
        .max_sessions = 8,
        .max_calls = 64,
        .starts_on_demand = true,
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

static void initialize(struct mcp_server *server, struct request *request, json_t *params)
{
    const char *wanted = json_text_or(params, "protocolVersion", NULL);
    if (!wanted) {
        request_fail(request, RPC_INVALID_PARAMS, NULL, "initialize needs a protocolVersion");
        return;
    }
    const char *known = known_version(wanted);
    const char *agreed = known && known != versions[0] ? known : versions[1];
    server->handshake = agreed;
    request_reply(request, json_pack("{ss s{s{}} so}", "protocolVersion", agreed, "capabilities",
                                     "tools", "serverInfo", server_identity()));
}

static void discover(struct mcp_server *server, struct request *request, json_t *params)
{
    (void)server, (void)params;
    reply_cacheable(request, json_pack("{so s{s{}}}", "supportedVersions", all_versions(),
                                       "capabilities", "tools"));
}

static void ping(struct mcp_server *server, struct request *request, json_t *params)
{
    (void)server, (void)params;
    request_reply(request, json_object());
}

static void list_tools(struct mcp_server *server, struct request *request, json_t *params)
{
    (void)params;
    json_t *tools = tools_describe(sessions_settings(server->sessions), request->stateless);
    reply_cacheable(request, json_pack("{so}", "tools", tools));
}

static void call_tool(struct mcp_server *server, struct request *request, json_t *params)
{
    const char *name = json_text_or(params, "name", "");
    json_t *arguments = json_object_get(params, "arguments");
    enum tool tool;
    if (!tool_find(sessions_settings(server->sessions)->options, name, &tool))
        request_fail(request, RPC_INVALID_PARAMS, NULL, "there is no tool '%s'", name);
    else if (arguments && !json_is_null(arguments) && !json_is_object(arguments))
        request_fail(request, RPC_INVALID_PARAMS, NULL, "the arguments must be an object");
    else
        tool_calls_submit(server->sessions, server->owner, request, tool, arguments);
}

static const struct method {
    const char *name;
    void (*serve)(struct mcp_server *server, struct request *request, json_t *params);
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
static void check_version(const struct mcp_server *server, struct request *request,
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

/* An error for a message whose id cannot be read has none, as the schemas say from 2025-11-25 on.
 * The earlier ones require an id, so there it is JSON-RPC's null. */
static struct request begin_request(struct mcp_server *server, struct batch *batch,
                                    const json_t *message)
{
    const char *version = server->handshake;
    const json_t *id = identifier(message, "id");
    if (!id && version && strcmp(version, OPTIONAL_ID_VERSION) < 0)
        id = json_null();
    return request_begin(&server->outbox, batch, id);
}

static void serve_request(struct mcp_server *server, struct request *request, const char *name,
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
    check_version(server, request, method, meta);
    if (request_is_open(request))
        method->serve(server, request, params);
}

static void serve_message(struct mcp_server *server, struct batch *batch, const json_t *message)
{
    const char *method = json_text_or(message, "method", NULL);
    json_t *params = json_object_get(message, "params");
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return;
    if (method && !json_object_get(message, "id")) {
        if (text_equals(method, "notifications/cancelled"))
            tool_calls_cancel(server->sessions, server->owner, identifier(params, "requestId"));
        return;
    }
    struct request request = begin_request(server, batch, message);
    if (!method || !identifier(message, "id") ||
        !text_equals(json_text_or(message, "jsonrpc", NULL), "2.0"))
        request_fail(&request, RPC_INVALID_REQUEST, NULL,
                     "a request is an object with \"jsonrpc\": \"2.0\", a method, and an id that "
                     "is a string or an integer");
    else if (params && !json_is_null(params) && !json_is_object(params))
        request_fail(&request, RPC_INVALID_PARAMS, NULL, "params must be an object");
    else
        serve_request(server, &request, method, params);
}

static void refuse_line(struct mcp_server *server, const struct lines *line, enum rpc_error code,
                        const char *cause, const char *detail)
{
    const struct buffer *outline = &line->outline;
    json_auto_t *message = json_read(buffer_text(outline), outline->size, NULL);
    struct request request = begin_request(server, NULL, message);
    request_fail(&request, code, NULL, "%s%s", cause, detail);
}

static void serve_batch(struct mcp_server *server, const struct lines *line, const json_t *messages)
{
    size_t count = json_array_size(messages);
    if (!text_equals(server->handshake, BATCHING_VERSION)) {
        refuse_line(server, line, RPC_INVALID_REQUEST, "batches need version ", BATCHING_VERSION);
    } else if (!count || count > MAX_BATCH) {
        refuse_line(server, line, RPC_INVALID_REQUEST, "a batch holds 1 to 1,000 messages", "");
    } else {
        struct batch *batch = batch_new(&server->outbox);
        for (size_t i = 0; i < count; i++)
            serve_message(server, batch, json_array_get(messages, i));
        batch_release(batch);
    }
}

static void serve_line(void *data, const struct lines *line)
{
    struct mcp_server *server = data;
    if (line->text.failed) {
        refuse_line(server, line, RPC_INVALID_REQUEST, "the message is over 100 MiB", "");
        return;
    }
    const char *text = buffer_text(&line->text), *end = text + line->text.size;
    if (text + strspn(text, " \t\r") == end)
        return;
    /* json_read would repair it, and so change the code. */
    if (text_find_invalid(text, (size_t)(end - text))) {
        refuse_line(server, line, RPC_PARSE_ERROR, "the message is not UTF-8", "");
        return;
    }
    json_error_t problem;
    json_auto_t *message = json_read(text, (size_t)(end - text), &problem);
    if (!message)
        refuse_line(server, line, RPC_PARSE_ERROR, "the message is not JSON: ", problem.text);
    else if (json_is_array(message))
        serve_batch(server, line, message);
    else
        serve_message(server, NULL, message);
}

void mcp_server_init(struct mcp_server *server, struct sessions *sessions, const char *owner,
                     int bell)
{
    *server =
        (struct mcp_server){.sessions = sessions, .owner = owner, .lines = LINES(MAX_LINE_SIZE)};
    inbox_init(&server->inbox, serve_line, server);
    outbox_init(&server->outbox, MAX_OUTBOX, bell);
}

void mcp_server_receive(struct mcp_server *server, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        done += lines_feed(&server->lines, data + done, size - done);
        if (server->lines.complete)
            inbox_add(&server->inbox, lines_take(&server->lines));
    }
}

void mcp_server_stop(struct mcp_server *server)
{
    inbox_close(&server->inbox);
    sessions_stop(server->sessions);
}

void mcp_server_free(struct mcp_server *server)
{
    lines_free(&server->lines);
    outbox_free(&server->outbox);
}
