/* MCP's Streamable HTTP, in both eras. Nothing is kept between two POSTs: an Mcp-Session-Id only
 * keeps one client's request ids apart from another's, and so outlasts a restart. */
#include "servers/http/fields.h"
#include "servers/http/post.h"
#include "servers/http/routes.h"
#include "servers/mcp/answers.h"
#include "servers/mcp/server.h"
#include "servers/mcp/tools.h"
#include "support/bell.h"
#include "support/clock.h"
#include "support/lock.h"
#include "support/text.h"

#include <stdio.h>

/* Parsed, three bytes such as "{}," take a hundred times as much. */
#define MAX_VALUES 10000

/* A request's data, from when a call of a tool is admitted. */
struct admitted_call {
    struct logged_call logged;
    char *session;
    bool holds_quota;
};

static void send_text(struct mcp_client *client, struct buffer *text, bool is_answer)
{
    struct post *post = (struct post *)client;
    LOCK_SCOPE(&post->lock);
    if (is_answer) {
        post->answer = *text;
        *text = BUFFER(0);
    } else if (post->takes_progress) {
        buffer_printf(&post->progress, "data: %s\n\n", buffer_text(text));
        bell_ring(post->bell);
    }
}

static bool is_behind(struct mcp_client *client)
{
    struct post *post = (struct post *)client;
    LOCK_SCOPE(&post->lock);
    return !post->takes_progress || post->progress.size;
}

/* The header that does not say what the body does, or NULL. Proxies may route by them. */
static const char *find_mismatch(const struct post *post, const char *method, const json_t *params)
{
    const struct exchange *exchange = post->exchange;
    const char *version = json_text_or(json_object_get(params, "_meta"), VERSION_KEY, NULL);
    if (text_equals(method, "initialize") || (!version && post->client.handshake))
        return NULL;
    if (!text_equals(exchange_header(exchange, VERSION_HEADER), version))
        return VERSION_HEADER;
    if (!post->is_stateless)
        return NULL;
    if (!text_equals(exchange_header(exchange, "Mcp-Method"), method))
        return "Mcp-Method";
    if (text_equals(method, "tools/call") &&
        !field_mirrors(exchange_header(exchange, "Mcp-Name"), json_text_or(params, "name", NULL)))
        return "Mcp-Name";
    return NULL;
}

/* A background block can be waited for while the server drains, and be stopped at any time. */
static bool take_turn(struct exchange *exchange, struct admitted_call *call,
                      struct refusal *refusal)
{
    if (text_equals(call->logged.tool, "interrupt"))
        return true;
    if (exchange->server->is_draining && !text_equals(call->logged.tool, "wait"))
        return refuse_for_drain(refusal);
    return call->holds_quota = owner_take(exchange->owner, LIMIT_CALLS, 1, refusal);
}

static void admit_call(struct post *post, struct request *request, enum tool tool,
                       const json_t *arguments)
{
    struct admitted_call *call = request->data = calloc(1, sizeof *call);
    if (!call) {
        request_reply(request, NULL);
        return;
    }
    const char *session = tool_session(arguments);
    call->session = field_is_session_name(session) ? strdup(session) : NULL;
    call->logged = (struct logged_call){.owner = post->exchange->owner->name,
                                        .chat = post->exchange->chat,
                                        .session = call->session,
                                        .tool = tool_name(tool),
                                        .began_at = clock_now()};
    post->needs_reader = !request->batch && (post->is_stateless || tool_only_reads(tool));
    pthread_mutex_lock(&post->lock);
    post->open_calls++;
    pthread_mutex_unlock(&post->lock);
    struct refusal refusal;
    if (take_turn(post->exchange, call, &refusal))
        return;
    call->logged.outcome = "refused";
    request_reply(request, answer_text(true, "The call was not run: %s.", refusal.message));
}

static void admit(struct request *request, const char *method, const json_t *params)
{
    struct post *post = (struct post *)request->client;
    const char *mismatch = find_mismatch(post, method, params);
    if (mismatch) {
        request_fail(request, RPC_HEADER_MISMATCH, NULL,
                     "the header %s is missing, or does not match the body", mismatch);
        return;
    }
    json_decref(post->id);
    post->id = json_deep_copy(request->id);
    enum tool tool;
    if (text_equals(method, "initialize"))
        text_random(post->new_session_id, sizeof post->new_session_id);
    else if (text_equals(method, "tools/call") &&
             tool_find(sessions_settings(post->client.sessions)->options,
                       json_text_or(params, "name", ""), &tool))
        admit_call(post, request, tool, json_object_get(params, "arguments"));
}

static const char *outcome_of(const struct owner *owner, const json_t *answer)
{
    if (!answer)
        return owner->is_stopping ? "stopped" : "cancelled";
    const json_t *result = json_object_get(answer, "result");
    return !result || json_is_true(json_object_get(result, "isError")) ? "error" : "ok";
}

static void end_request(struct request *request, const json_t *answer)
{
    struct post *post = (struct post *)request->client;
    struct owner *owner = post->exchange->owner;
    AUTO_FREE struct admitted_call *call = request->data;
    if (call) {
        if (call->holds_quota)
            owner_give(owner, LIMIT_CALLS, 1);
        if (!call->logged.outcome)
            call->logged.outcome = outcome_of(owner, answer);
        journal_add_call(&post->exchange->server->journal, &call->logged);
        free(call->session);
    }
    LOCK_SCOPE(&post->lock);
    const json_t *code = json_object_get(json_object_get(answer, "error"), "code");
    if (!request->batch)
        post->error_code = (int)json_integer_value(code);
    if (call && !--post->open_calls)
        bell_ring(post->bell);
}

static bool accepts_events(const struct exchange *exchange)
{
    const char *accepted = exchange_header(exchange, "Accept");
    return accepted && strcasestr(accepted, "text/event-stream");
}

/* Without a handshake, each POST is a client of its own, which no other's cancel may reach. */
static void set_id_prefix(struct post *post)
{
    static atomic_size_t posts_so_far;
    const char *session_id = exchange_header(post->exchange, SESSION_ID_HEADER);
    if (post->is_stateless)
        snprintf(post->id_prefix, sizeof post->id_prefix, "post %zu\n", ++posts_so_far);
    else
        snprintf(post->id_prefix, sizeof post->id_prefix, "client %.128s\n",
                 session_id ? session_id : "");
}

static bool begin(struct exchange *exchange, const char *url)
{
    (void)url;
    static const struct mcp_transport transport = {send_text, is_behind, admit, end_request};
    struct post *post = exchange->data = malloc(sizeof *post);
    if (!post)
        return refuse_for_errno(&exchange->refusal, "cannot take the request");
    /* The oldest clients of this transport name no version. */
    const char *named = exchange_header(exchange, VERSION_HEADER);
    const char *version = named ? mcp_known_version(named) : BATCHING_VERSION;
    bool is_stateless = text_equals(version, STATELESS_VERSION);
    *post = (struct post){
        .client = {.transport = &transport,
                   .sessions = exchange->owner->sessions,
                   .owner = exchange->scope,
                   .id_prefix = post->id_prefix,
                   .is_chat = exchange->chat,
                   .shares_owner = true,
                   .handshake = is_stateless ? NULL : version},
        .exchange = exchange,
        .is_stateless = is_stateless,
        .bell = bell_new(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .takes_progress = accepts_events(exchange),
        .progress = BUFFER(MIB),
        .unsent_file = -1,
    };
    set_id_prefix(post);
    exchange->keeps_body = BODY_IN_MEMORY;
    return post->bell >= 0 || refuse_for_errno(&exchange->refusal, "cannot take the request");
}

static bool serve(struct exchange *exchange)
{
    struct post *post = exchange->data;
    const char *text = buffer_text(&exchange->body);
    if (field_count_json_values(text, exchange->body.size) > MAX_VALUES) {
        refuse(&exchange->refusal, MHD_HTTP_CONTENT_TOO_LARGE, "request",
               "a request may hold %d JSON values", MAX_VALUES);
        exchange_log_refusal(exchange, &exchange->refusal);
        return false;
    }
    mcp_serve_text(&post->client, text, exchange->body.size, "");
    buffer_free(&exchange->body);
    return post_respond(post);
}

/* Calls are still open only if the client has gone. Without a handshake that cancels them. With one
 * it must not, though a call that only reads has lost its purpose. */
static void end(struct exchange *exchange)
{
    AUTO_FREE struct post *post = exchange->data;
    if (post_has_open_calls(post) && post->needs_reader)
        sessions_cancel_sent_by(post->client.sessions, &post->client);
    while (post_has_open_calls(post))
        exchange_wait_for_bell(post->bell);
    json_decref(post->id);
    buffer_free(&post->progress);
    buffer_free(&post->answer);
    buffer_free(&post->unsent);
    close_descriptor(&post->unsent_file);
    close_descriptor(&post->bell);
    pthread_mutex_destroy(&post->lock);
}

const struct route mcp_route = {.path = "/mcp",
                                .methods = "POST",
                                .speaks_rpc = true,
                                .begin = begin,
                                .serve = serve,
                                .end = end};
