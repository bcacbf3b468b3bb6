#include "executors/tools/server.h"

#include "executors/model/tools.h"
#include "support/json.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

#define STATELESS_VERSION "2026-07-28"
#define HANDSHAKE_VERSION "2025-11-25"
#define META "io.modelcontextprotocol/"
#define METHOD_NOT_FOUND (-32601)
/* After a cancel, for a sign of life. */
#define WAIT_FOR_PROBE (5 * SECOND)
#define WAIT_FOR_END (2 * SECOND)
#define WAIT_BEFORE_RETRY (100 * MILLISECOND)

static json_t *client_info(void)
{
    return json_pack("{ss ss}", "name", "cellkeep", "version", CELLKEEP_VERSION);
}

/* Takes over `params`, and returns the request's id. */
static json_int_t request(struct tool_server *server, const char *method, json_t *params)
{
    if (server->is_stateless)
        json_object_set_new(params, "_meta",
                            json_pack("{ss s{} so}", META "protocolVersion", STATELESS_VERSION,
                                      META "clientCapabilities", META "clientInfo", client_info()));
    server_link_send(&server->link, json_pack("{sI ss so}", "id", ++server->last_id, "method",
                                              method, "params", params));
    return server->last_id;
}

static void fail_calls(struct tool_server *server, bool unsent_too)
{
    AUTO_FREE char *problem = text_format(
        "the server '%s' %s; it is started again for the next call", server->name, server->fault);
    for (size_t i = json_array_size(server->calls); i-- > 0;) {
        const json_t *call = json_array_get(server->calls, i);
        if (!unsent_too && !json_object_get(call, "request"))
            continue;
        server->on_answer(server->owner, (size_t)json_integer_value(json_object_get(call, "id")),
                          NULL, "ConnectionError", problem);
        json_array_remove(server->calls, i);
    }
}

/* Calls that were not sent wait for the next process, unless this one never came up. */
PRINTF(2) static void give_up(struct tool_server *server, const char *format, ...)
{
    if (server->phase == SERVER_ENDING)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(server->fault, sizeof server->fault, format, arguments);
    va_end(arguments);
    server->fault[text_whole_size(server->fault, strlen(server->fault))] = '\0';
    fail_calls(server, server->phase != SERVER_UP);
    host_program_dismiss(&server->link.program);
    server->phase = server->link.program.pid ? SERVER_ENDING : SERVER_DOWN;
    server->deadline = clock_now() + WAIT_FOR_END;
    server->greeting_id = server->list_id = server->listen_id = server->probe_id = 0;
    server->wants_to_listen = false;
    loop_again(server->link.loop);
}

static void give_up_for(struct tool_server *server, const char *fault, const char *detail)
{
    snprintf(server->detail, sizeof server->detail, "%s", detail);
    server->detail[text_whole_size(server->detail, strlen(server->detail))] = '\0';
    give_up(server, "%s", fault);
}

/* The handshake is tried first. A server of the later era refuses it at once, whereas some of the
 * earlier one die of any other first request. */
void tool_server_start(struct tool_server *server)
{
    cellkeep_error *error = NULL;
    server->phase = SERVER_GREETING;
    server->is_stateless = false;
    server->deadline = clock_after(server->start_timeout);
    *server->fault = *server->detail = '\0';
    if (server_link_open(&server->link, server->settings, &error))
        give_up_for(server, "did not start", cellkeep_error_message(error));
    else
        server->greeting_id = request(server, "initialize",
                                      json_pack("{ss s{} so}", "protocolVersion", HANDSHAKE_VERSION,
                                                "capabilities", "clientInfo", client_info()));
    cellkeep_error_free(error);
}

static const char *error_text(const json_t *message)
{
    return json_text_or(json_object_get(message, "error"), "message", "no reason was given");
}

/* `cursor` is NULL for the first. */
static void ask_for_page(struct tool_server *server, json_t *cursor)
{
    if (!cursor) {
        json_decref(server->pages);
        server->pages = json_array();
        server->page_count = 0;
        server->wants_list = false;
    }
    server->has_sent_empty_cursor = cursor && !json_string_length(cursor);
    server->list_id = request(server, "tools/list", json_pack("{sO*}", "cursor", cursor));
    if (server->phase == SERVER_GREETING)
        server->deadline = clock_after(server->start_timeout);
}

/* Without a handshake, a server tells of new tools only if it is asked to. */
static void listen_for_changes(struct tool_server *server)
{
    server->wants_to_listen = false;
    server->listen_id = request(server, "subscriptions/listen",
                                json_pack("{s{sb}}", "notifications", "toolsListChanged", true));
}

static void take_greeting(struct tool_server *server, const json_t *message)
{
    const json_t *result = json_object_get(message, "result");
    if (!result && !server->is_stateless) {
        server->is_stateless = true;
        server->greeting_id = request(server, "server/discover", json_object());
        server->deadline = clock_after(server->start_timeout);
        return;
    }
    if (!result) {
        give_up_for(server, "refused both versions of the protocol", error_text(message));
        return;
    }
    const json_t *tools = json_object_get(json_object_get(result, "capabilities"), "tools");
    if (!server->is_stateless)
        server_link_send(&server->link, json_pack("{ss}", "method", "notifications/initialized"));
    else if (json_is_true(json_object_get(tools, "listChanged")))
        listen_for_changes(server);
    server->greeting_id = 0;
    ask_for_page(server, NULL);
}

static void finish_list(struct tool_server *server)
{
    server->list_id = 0;
    server->phase = SERVER_UP;
    loop_again(server->link.loop);
    json_decref(server->new_tools);
    server->new_tools = TAKE(server->pages);
}

/* An empty cursor is a cursor like any other, but some servers mean the end by it. Asked for more,
 * they refuse, have nothing, or begin again. */
static bool is_past_the_end(const struct tool_server *server, const json_t *result)
{
    const json_t *first = json_array_get(json_object_get(result, "tools"), 0);
    if (!server->has_sent_empty_cursor)
        return false;
    return first ? json_equal(json_object_get(first, "name"),
                              json_object_get(json_array_get(server->pages, 0), "name"))
                 : !*json_text_or(result, "nextCursor", "");
}

static void take_page(struct tool_server *server, const json_t *message)
{
    const json_t *result = json_object_get(message, "result");
    const json_t *code = json_object_get(json_object_get(message, "error"), "code");
    json_t *cursor = json_object_get(result, "nextCursor");
    if (is_past_the_end(server, result)) {
        finish_list(server);
        return;
    }
    json_array_extend(server->pages, json_object_get(result, "tools"));
    /* One that offers only resources or prompts does not know the method. */
    if (!result && json_integer_value(code) != METHOD_NOT_FOUND) {
        give_up_for(server, "did not list its tools", error_text(message));
    } else if (json_array_size(server->pages) > MAX_TOOLS || ++server->page_count > MAX_TOOLS) {
        give_up(server, "lists over %d tools or pages", MAX_TOOLS);
    } else if (json_is_text(cursor)) {
        ask_for_page(server, cursor);
    } else {
        finish_list(server);
    }
}

/* The index of the call whose member `key` is that number, or SIZE_MAX. */
static size_t find_call(const struct tool_server *server, const char *key, json_int_t number)
{
    for (size_t i = 0; i < json_array_size(server->calls); i++)
        if (json_integer_value(json_object_get(json_array_get(server->calls, i), key)) == number)
            return i;
    return SIZE_MAX;
}

/* A server that wants no input but its own state back is not done yet, and is asked again. */
static bool plan_retry(json_t *call, const json_t *result)
{
    json_t *state = json_object_get(result, "requestState");
    if (!text_equals(json_text_or(result, "resultType", NULL), "input_required") ||
        json_object_size(json_object_get(result, "inputRequests")) || !json_is_text(state))
        return false;
    json_object_set(json_object_get(call, "params"), "requestState", state);
    json_object_set_new(call, "due", json_integer(clock_now() + WAIT_BEFORE_RETRY));
    json_object_del(call, "request");
    return true;
}

static void take_answer(struct tool_server *server, json_int_t request_id, const json_t *message)
{
    size_t index = find_call(server, "request", request_id);
    json_t *call = json_array_get(server->calls, index);
    const json_t *id = json_object_get(call, "id");
    if (!id || plan_retry(call, json_object_get(message, "result")))
        return;
    server->on_answer(server->owner, (size_t)json_integer_value(id),
                      json_object_get(message, "result"), NULL, error_text(message));
    json_array_remove(server->calls, index);
}

/* We declare no capability, so a ping is all that it may ask. */
static void take_request(struct tool_server *server, const char *method, json_t *id)
{
    /* A list from before the subscription began may have missed a change. */
    if (!id)
        server->wants_list |=
            text_equals(method, "notifications/tools/list_changed") ||
            (text_equals(method, "notifications/subscriptions/acknowledged") && server->page_count);
    else if (text_equals(method, "ping"))
        server_link_send(&server->link, json_pack("{sO s{}}", "id", id, "result"));
    else
        server_link_send(&server->link, json_pack("{sO s{si ss}}", "id", id, "error", "code",
                                                  METHOD_NOT_FOUND, "message", "Method not found"));
}

static void take_message(struct tool_server *server, const json_t *message)
{
    const char *method = json_text_or(message, "method", NULL);
    json_t *given_id = json_object_get(message, "id");
    json_int_t id = json_integer_value(given_id);
    if (method)
        take_request(server, method, given_id);
    else if (id <= 0)
        return;
    else if (id == server->greeting_id)
        take_greeting(server, message);
    else if (id == server->list_id)
        take_page(server, message);
    else if (id == server->listen_id)
        server->wants_to_listen = json_object_get(message, "result");
    else if (id == server->probe_id)
        server->probe_id = 0;
    else
        take_answer(server, id, message);
}

void tool_server_call(struct tool_server *server, size_t id, json_t *params)
{
    if (!server->calls)
        server->calls = json_array();
    json_t *call = json_pack("{sI so}", "id", (json_int_t)id, "params", params);
    if (json_array_append_new(server->calls, call) < 0)
        server->on_answer(server->owner, id, NULL, "MemoryError", "out of memory");
}

/* A server that is stuck in the call would leave every later one waiting, so it is probed. */
void tool_server_cancel(struct tool_server *server, size_t id)
{
    size_t index = find_call(server, "id", (json_int_t)id);
    json_t *request_id = json_object_get(json_array_get(server->calls, index), "request");
    if (request_id)
        server_link_send(&server->link,
                         json_pack("{ss s{sO ss}}", "method", "notifications/cancelled", "params",
                                   "requestId", request_id, "reason", "the code stopped waiting"));
    if (request_id && !server->probe_id) {
        server->probe_id =
            request(server, server->is_stateless ? "server/discover" : "ping", json_object());
        server->deadline = clock_now() + WAIT_FOR_PROBE;
    }
    json_array_remove(server->calls, index);
}

static void send_calls(struct tool_server *server)
{
    size_t index;
    json_t *call;
    json_array_foreach(server->calls, index, call) {
        const json_t *due = json_object_get(call, "due");
        if (json_object_get(call, "request") ||
            (due && !loop_due(server->link.loop, json_integer_value(due))))
            continue;
        if (server->wants_to_listen)
            listen_for_changes(server);
        json_t *params = json_incref(json_object_get(call, "params"));
        json_object_set_new(call, "request", json_integer(request(server, "tools/call", params)));
    }
}

/* Whether one waits, and none is being worked on. */
static bool has_only_unsent_calls(const struct tool_server *server)
{
    for (size_t i = 0; i < json_array_size(server->calls); i++)
        if (json_object_get(json_array_get(server->calls, i), "request"))
            return false;
    return json_array_size(server->calls);
}

static void check_health(struct tool_server *server)
{
    const struct server_link *link = &server->link;
    bool is_awaited =
        server->phase == SERVER_GREETING || (server->probe_id && has_only_unsent_calls(server));
    if (link->has_ended)
        give_up(server, "ended");
    else if (link->in.failed)
        give_up(server, "sent a message of over %zu MiB", MAX_MESSAGE_SIZE / MIB);
    else if (link->out.failed)
        give_up(server, "does not read what it is sent");
    else if (is_awaited && loop_due(link->loop, server->deadline))
        give_up(server, "did not answer in %g s; --start-timeout allows more",
                server->start_timeout);
}

static void read_messages(struct tool_server *server)
{
    server_link_advance(&server->link);
    for (json_t *message; (message = server_link_take(&server->link)); json_decref(message))
        if (server->phase != SERVER_ENDING)
            take_message(server, message);
    check_health(server);
}

void tool_server_advance(struct tool_server *server)
{
    if (server->phase != SERVER_DOWN)
        read_messages(server);
    if (server->phase == SERVER_ENDING &&
        (server->link.has_ended || loop_due(server->link.loop, server->deadline))) {
        server_link_close(&server->link);
        server->phase = SERVER_DOWN;
        loop_again(server->link.loop);
    }
    if (server->phase == SERVER_DOWN && json_array_size(server->calls))
        tool_server_start(server);
    if (server->phase != SERVER_UP || server->probe_id)
        return;
    if (server->wants_list && !server->list_id)
        ask_for_page(server, NULL);
    send_calls(server);
}

void tool_server_stop(struct tool_server *server)
{
    json_array_clear(server->calls);
    if (server->phase == SERVER_DOWN || server->phase == SERVER_ENDING)
        return;
    give_up(server, "was stopped");
    *server->fault = '\0';
}

void tool_server_clear(struct tool_server *server)
{
    server_link_close(&server->link);
    buffer_free(&server->link.log);
    json_decref(server->calls);
    json_decref(server->pages);
    json_decref(server->new_tools);
}
