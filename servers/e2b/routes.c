/* Which function serves a request, who may make it, and how a refusal is worded. */
#include "servers/e2b/e2b.h"
#include "servers/e2b/request.h"

#include "servers/http/fields.h"
#include "servers/http/spool.h"
#include "support/clock.h"
#include "support/text.h"

#include <sodium.h>

#define SANDBOX_HEADER "E2b-Sandbox-Id"

enum trait {
    /* It gives a sandbox work, so it counts as a call, and is refused while the server stops. */
    IS_CALL = 1,
    /* Its body is a stream of Connect's envelopes. */
    TAKES_STREAM = 2,
    TAKES_FILE = 4,
    /* The '*' in its path is a sandbox. */
    NAMES_SANDBOX = 8,
    CHANGES_FILES = 16,
};

struct operation {
    const char *method, *pattern;
    /* For the log; NULL to leave it out. */
    const char *label;
    bool (*serve)(struct request *request);
    unsigned traits;
};

static bool serve_health(struct request *request)
{
    return request_respond_empty(request);
}

// clang-format off
static const struct operation on_server[] = {
    {"POST", "/sandboxes", "e2b.create", serve_create, IS_CALL},
    {"GET", "/sandboxes", NULL, serve_list},
    {"GET", "/sandboxes/*", NULL, serve_info, NAMES_SANDBOX},
    {"DELETE", "/sandboxes/*", "e2b.kill", serve_kill, NAMES_SANDBOX},
    {"POST", "/sandboxes/*/connect", "e2b.connect", serve_connect, NAMES_SANDBOX | IS_CALL},
    {"POST", "/sandboxes/*/resume", "e2b.connect", serve_connect, NAMES_SANDBOX | IS_CALL},
    {"POST", "/sandboxes/*/timeout", "e2b.set_timeout", serve_timeout, NAMES_SANDBOX},
    {"POST", "/sandboxes/*/pause", "e2b.pause", serve_pause, NAMES_SANDBOX | IS_CALL},
    {"POST", "/sandboxes/*/fork", "e2b.fork", serve_fork, NAMES_SANDBOX | IS_CALL},
    {"POST", "/sandboxes/*/snapshots", "e2b.snapshot", serve_snapshot, NAMES_SANDBOX | IS_CALL},
    {"GET", "/snapshots", NULL, serve_snapshot_list},
    {"DELETE", "/templates/*", "e2b.delete_snapshot", serve_snapshot_removal},
    {0},
};

static const struct operation in_sandbox[] = {
    {"GET", "/health", NULL, serve_health},
    {"POST", "/execute", "e2b.run_code", serve_execute, IS_CALL},
    {"GET", "/contexts", "e2b.contexts", serve_context_list, IS_CALL},
    {"POST", "/contexts", "e2b.contexts", serve_context_creation, IS_CALL},
    {"POST", "/contexts/*/restart", "e2b.contexts", serve_context_restart, IS_CALL},
    {"DELETE", "/contexts/*", "e2b.contexts", serve_context_removal},
    {"GET", "/files", "e2b.files", serve_download, IS_CALL},
    {"POST", "/files", "e2b.files", serve_upload, IS_CALL | CHANGES_FILES | TAKES_FILE},
    {"POST", "/filesystem.Filesystem/Stat", "e2b.files", serve_stat, IS_CALL},
    {"POST", "/filesystem.Filesystem/ListDir", "e2b.files", serve_list_dir, IS_CALL},
    {"POST", "/filesystem.Filesystem/MakeDir", "e2b.files", serve_make_dir, IS_CALL | CHANGES_FILES},
    {"POST", "/filesystem.Filesystem/Move", "e2b.files", serve_move, IS_CALL | CHANGES_FILES},
    {"POST", "/filesystem.Filesystem/Remove", "e2b.files", serve_remove, IS_CALL | CHANGES_FILES},
    {"POST", "/process.Process/Start", "e2b.commands", serve_command_start, IS_CALL | TAKES_STREAM},
    {"POST", "/process.Process/Connect", "e2b.commands", serve_command_connect, TAKES_STREAM},
    {"POST", "/process.Process/List", NULL, serve_command_list},
    {"POST", "/process.Process/SendSignal", "e2b.commands", serve_command_signal},
    {"POST", "/process.Process/SendInput", "e2b.commands", serve_command_input, IS_CALL},
    {"POST", "/process.Process/StreamInput", "e2b.commands", serve_command_input_stream, IS_CALL | TAKES_STREAM},
    {"POST", "/process.Process/CloseStdin", "e2b.commands", serve_command_input_end},
    {0},
};
// clang-format on

static bool is_for_sandbox(const struct exchange *exchange)
{
    return exchange_header(exchange, SANDBOX_HEADER);
}

static bool is_stream(const struct exchange *exchange)
{
    const char *type = exchange_header(exchange, "Content-Type");
    return type && text_starts(type, STREAM_TYPE);
}

/* ---- Who it is ---- */

static bool identify_by_key(struct exchange *exchange, const char *url)
{
    const char *key = exchange_header(exchange, "X-API-KEY");
    key = key ? key : field_bearer_token(exchange_header(exchange, "Authorization"));
    if (!key && text_equals(url, "/files"))
        return refuse(&exchange->refusal, MHD_HTTP_NOT_IMPLEMENTED, "unsupported",
                      "public and signed URLs are not supported by cellkeep");
    exchange->owner = key ? owners_find(&exchange->server->owners, key) : NULL;
    return exchange->owner || refuse(&exchange->refusal, MHD_HTTP_UNAUTHORIZED, "token",
                                     "E2B_API_KEY must be a token that the server knows");
}

static bool has_token(const struct sandbox *sandbox, const char *token)
{
    const char *own = wire_text(sandbox->terms, "token");
    return strlen(token) == strlen(own) && sodium_memcmp(token, own, strlen(own)) == 0;
}

/* A sandbox's token is OWNER.SECRET. The SDKs send it in one header or the other. */
static bool identify_by_sandbox(struct exchange *exchange, const char *url)
{
    (void)url;
    const char *token = exchange_header(exchange, "X-Access-Token");
    token = token ? token : exchange_header(exchange, "E2B-Traffic-Access-Token");
    const char *dot = token ? strrchr(token, '.') : NULL;
    AUTO_FREE char *name = dot ? strndup(token, (size_t)(dot - token)) : NULL;
    struct owner *owner = name ? owners_find_named(&exchange->server->owners, name) : NULL;
    struct sandbox *sandbox =
        owner ? sandboxes_find(owner->protocol_data, exchange_header(exchange, SANDBOX_HEADER))
              : NULL;
    if (sandbox && has_token(sandbox, token))
        exchange->owner = TAKE(owner);
    else if (name && !sandbox)
        refuse_for_absence(&exchange->refusal);
    else
        refuse(&exchange->refusal, MHD_HTTP_UNAUTHORIZED, "token",
               "the request needs its sandbox's token, in the header X-Access-Token");
    sandbox_unref(sandbox);
    owner_unref(owner);
    return exchange->owner;
}

/* ---- Serving ---- */

static bool refuse_route(struct request *request, const char *url)
{
    static const char *const features[][2] = {
        {"templates", "building and managing templates (the server's --templates names them)"},
        {"Watch", "watching a folder"},
        {"/process.Process/Update", "a PTY"},
        {"/metrics", "getting metrics"},
        {"/network", "changing a sandbox's network"},
        {"/volumes", "a volume"},
    };
    for (size_t i = 0; i < COUNT(features); i++)
        if (strstr(url, features[i][0]))
            return request_refuse_feature(request, features[i][1]);
    return request_refuse_feature(request, url);
}

static bool begin(struct exchange *exchange, const char *url)
{
    struct request *request = exchange->data = malloc(sizeof *request);
    if (!request)
        return refuse_for_memory(&exchange->refusal);
    *request = (struct request){.exchange = exchange,
                                .all = exchange->owner->protocol_data,
                                .refusal = &exchange->refusal,
                                .client = connection_socket(exchange->connection),
                                .began_at = clock_now()};
    const struct operation *operation = is_for_sandbox(exchange) ? in_sandbox : on_server;
    while (operation->method && !(text_equals(operation->method, exchange->method) &&
                                  wire_match_route(operation->pattern, url, &request->name)))
        operation++;
    if (!operation->method)
        return refuse_route(request, url);
    request->operation = operation;
    if (operation->traits & IS_CALL && exchange->server->is_draining)
        return refuse_for_drain(&exchange->refusal);
    exchange->keeps_body = operation->traits & TAKES_FILE ? BODY_IN_FILE : BODY_IN_MEMORY;
    if (operation->traits & TAKES_FILE && (exchange->body_file = spool_new()) < 0)
        return refuse_for_errno(&exchange->refusal, "cannot hold the file");
    return !(operation->traits & IS_CALL) || exchange_hold(exchange, LIMIT_CALLS, 1);
}

static bool read_body(struct request *request)
{
    const struct buffer *body = &request->exchange->body;
    const char *data = buffer_text(body);
    bool takes_stream = request->operation->traits & TAKES_STREAM;
    if (takes_stream != is_stream(request->exchange))
        return request_refuse(request, "only Connect's codec for JSON is supported by cellkeep");
    request->body = takes_stream ? wire_take_envelope(&data, data + body->size)
                    : body->size ? wire_read_object(data, body->size)
                                 : json_object();
    return request->body ||
           request_refuse(request, "the body must be a JSON object of up to %d values",
                          MAX_JSON_VALUES);
}

static bool serve_on_server(struct request *request)
{
    if (!(request->operation->traits & NAMES_SANDBOX))
        return request->operation->serve(request);
    request->sandbox = sandboxes_find(request->all, request->name);
    if (request->sandbox && request->sandbox->state != SANDBOX_NEW &&
        text_equals(wire_text(request->sandbox->terms, "scope"), request->exchange->scope))
        return request->operation->serve(request);
    sandbox_unref(TAKE(request->sandbox));
    return refuse_for_absence(request->refusal);
}

static bool serve_in_sandbox(struct request *request)
{
    request->sandbox =
        sandboxes_find(request->all, exchange_header(request->exchange, SANDBOX_HEADER));
    if (!request->sandbox)
        return refuse_for_absence(request->refusal);
    if (!sandbox_enter(request->sandbox, request->refusal))
        return false;
    bool is_served = request->operation->serve(request);
    if (request->operation->traits & CHANGES_FILES)
        session_note_changed_files(sandbox_session(request->sandbox));
    sandbox_leave(request->sandbox);
    return is_served;
}

/* In Connect, a stream that fails has the status 200, and the error as its end. */
static bool respond_with_failed_stream(struct exchange *exchange)
{
    const struct refusal *refusal = &exchange->refusal;
    json_auto_t *end = json_pack("{so}", "error", connect_error(refusal->status, refusal->message));
    AUTO_BUFFER body = BUFFER(MIB);
    wire_add_envelope(&body, end, true);
    return request_respond_stream(exchange->data, &body);
}

static bool serve(struct exchange *exchange)
{
    struct request *request = exchange->data;
    bool is_inside = is_for_sandbox(exchange);
    bool is_served =
        read_body(request) && (is_inside ? serve_in_sandbox(request) : serve_on_server(request));
    buffer_free(&exchange->body);
    if (!request->feed)
        request->outcome = is_served ? "ok" : "error";
    if (!is_inside && exchange->refusal.status == MHD_HTTP_BAD_GATEWAY)
        exchange->refusal.status = MHD_HTTP_NOT_FOUND;
    if (!is_served && exchange->refusal.status && is_stream(exchange))
        return respond_with_failed_stream(exchange);
    return is_served;
}

static void end(struct exchange *exchange)
{
    AUTO_FREE struct request *request = exchange->data;
    if (request->feed)
        feed_abandon(request->feed);
    if (request->end)
        request->end(request);
    if (request->operation && request->operation->label && (request->outcome || request->feed))
        journal_add_call(&exchange->server->journal,
                         &(struct logged_call){exchange->owner->name, exchange->chat,
                                               request->sandbox ? request->sandbox->id : NULL,
                                               request->operation->label,
                                               request->outcome ? request->outcome : "error",
                                               request->began_at});
    feed_free(request->feed);
    sandbox_unref(request->sandbox);
    json_decref(request->body);
    free(request->name);
}

static json_t *describe_refusal(const struct exchange *exchange)
{
    const struct refusal *refusal = &exchange->refusal;
    json_t *body = connect_error(refusal->status, refusal->message);
    /* Only a call of Connect's that is no stream has a word for its code. */
    if (!exchange_header(exchange, "Connect-Protocol-Version") || is_stream(exchange))
        json_object_set_new(body, "code", json_integer(refusal->status));
    return body;
}

static const struct route *find_route(const struct exchange *exchange, const char *url)
{
#define ROUTE(identify_by)                                                                         \
    {                                                                                              \
        "/", "GET, POST, PUT, PATCH, DELETE", .begin = begin, .serve = serve, .end = end,          \
                                              .identify = (identify_by),                           \
                                              .describe_refusal = describe_refusal                 \
    }
    static const struct route to_server = ROUTE(identify_by_key);
    static const struct route to_sandbox = ROUTE(identify_by_sandbox);
#undef ROUTE
    if (is_for_sandbox(exchange))
        return &to_sandbox;
    bool is_ours = exchange_header(exchange, "X-API-KEY") || text_equals(url, "/files") ||
                   text_starts(url, "/sandboxes") || text_starts(url, "/v2/");
    return is_ours ? &to_server : NULL;
}

void e2b_init(struct e2b *e2b)
{
    static struct quota starts;
    starts.limit = 2 * (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    *e2b = (struct e2b){{find_route, sandboxes_new, sandboxes_stop, sandboxes_free},
                        .starts = &starts};
}

void e2b_free(struct e2b *e2b)
{
    json_decref(e2b->templates);
}
