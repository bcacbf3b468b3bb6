#include "executors/core/server_tools.h"

#include "executors/model/options.h"
#include "executors/tools/conversion.h"
#include "executors/tools/server.h"
#include "executors/tools/signatures.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"
#include "support/waiting.h"

/* With room for a number after each, they fit in TOOL_NAME_SIZE. */
#define LONGEST_SERVER_NAME 36
#define LONGEST_TOOL_NAME 72
#define TOOL_EXCEPTION "ToolError(RuntimeError)"

struct entry {
    struct tool_server server;
    /* Its name in Python. */
    const char *identifier;
    /* Its tools are on offer, or it has been left out. */
    bool is_listed;
    /* The log has its latest fault. */
    bool is_logged;
};

struct server_tools {
    cellkeep_executor *executor;
    json_t *identifiers;
    /* By a tool's whole name in Python: what signatures_describe gave, with MCP's name as "tool"
     * and the index of its entry as "server". */
    json_t *routes;
    /* By the id of each call under way, its route. */
    json_t *routes_of_calls;
    /* Why a tool could not be offered. */
    cellkeep_error *error;
    bool has_made_remarks;
    /* The operator's descriptor, or -1 if the caller is the operator. */
    int log;
    /* For the next block's note. Whoever runs code reads it, so it has nothing from a server. */
    struct buffer missing;
    size_t count;
    struct entry entries[];
};

static void answer(void *owner, size_t id, const json_t *result, const char *exception,
                   const char *problem)
{
    struct server_tools *tools = owner;
    AUTO_FREE char *key = text_format("%zu", id);
    const json_t *route = key ? json_object_get(tools->routes_of_calls, key) : NULL;
    bool is_wrapped = json_is_true(json_object_get(route, "is_wrapped"));
    AUTO(cellkeep_error) *error = NULL;
    AUTO_FREE char *value = result ? conversion_of_result(result, is_wrapped, &error) : NULL;
    if (!value || cellkeep_executor_answer_call(tools->executor, id, value, strlen(value), &error))
        cellkeep_executor_fail_call(tools->executor, id, exception ? exception : TOOL_EXCEPTION,
                                    error ? cellkeep_error_message(error) : problem, NULL);
    json_object_del(tools->routes_of_calls, key);
}

cellkeep_status server_tools_make(cellkeep_executor *executor, cellkeep_error **error)
{
    json_t *servers = json_object_get(options_tools_file(executor->options), "servers"), *settings;
    if (!servers)
        return CELLKEEP_OK;
    struct server_tools *tools = executor->server_tools =
        malloc(sizeof *tools + json_object_size(servers) * sizeof *tools->entries);
    if (!tools)
        return fail_memory(error);
    *tools = (struct server_tools){executor, json_object(), json_object(), json_object(),
                                   .missing = BUFFER(16 * KIB)};
    const json_t *log = json_object_get(options_tools_file(executor->options), "log");
    tools->log = log ? (int)json_integer_value(log) : -1;
    executor->tool_calls.server_routes = tools->routes;
    const char *name;
    json_object_foreach(servers, name, settings) {
        struct entry *entry = &tools->entries[tools->count++];
        *entry = (struct entry){
            .server = {name, settings,
                       cellkeep_options_number(executor->options, CELLKEEP_OPTION_START_TIMEOUT),
                       answer, tools, .link = server_link_new(&executor->loop)},
            .identifier = signatures_take_name(tools->identifiers, name, LONGEST_SERVER_NAME)};
        if (!entry->identifier || !tools->routes || !tools->routes_of_calls)
            return fail_memory(error);
    }
    return CELLKEEP_OK;
}

void server_tools_free(struct server_tools *tools)
{
    if (!tools)
        return;
    for (size_t i = 0; i < tools->count; i++)
        tool_server_clear(&tools->entries[i].server);
    json_decref(tools->identifiers);
    json_decref(tools->routes);
    json_decref(tools->routes_of_calls);
    cellkeep_error_free(tools->error);
    buffer_free(&tools->missing);
    free(tools);
}

void server_tools_inherit(struct server_tools *tools, const struct server_tools *source)
{
    if (!tools)
        return;
    json_object_update_new(tools->routes, json_deep_copy(source->routes));
    tools->has_made_remarks = true;
    for (size_t i = 0; i < tools->count; i++)
        tools->entries[i].is_listed = true;
}

static void write_log(const struct server_tools *tools, const char *text)
{
    AUTO_FREE char *line = text_format("cellkeep: %s%s", text, text_ends(text, "\n") ? "" : "\n");
    if (line && tools->log >= 0)
        file_write_all(tools->log, line, strlen(line));
}

static void tell_missing(struct server_tools *tools, const char *sentence)
{
    if (sentence)
        buffer_printf(&tools->missing, " %s", sentence);
}

void server_tools_tell_missing(struct server_tools *tools, struct buffer *note)
{
    if (!tools)
        return;
    buffer_add(note, buffer_text(&tools->missing));
    buffer_free(&tools->missing);
}

/* For the operator alone. */
static char *describe_fault(const struct tool_server *server)
{
    return text_format("the server '%s' of --tools %s%s%s\n%s", server->name, server->fault,
                       *server->detail ? ": " : "", server->detail, buffer_text(&server->link.log));
}

static void log_fault(struct server_tools *tools, struct entry *entry)
{
    bool has_failed = entry->server.phase == SERVER_DOWN && *entry->server.fault;
    AUTO_FREE char *text = has_failed && !entry->is_logged ? describe_fault(&entry->server) : NULL;
    if (text)
        write_log(tools, text);
    entry->is_logged = has_failed;
}

static bool is_among(const json_t *name, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (json_equal(name, json_array_get(names, i)))
            return true;
    return false;
}

static void withdraw_tools(struct server_tools *tools, size_t index)
{
    const char *name;
    json_t *route;
    void *next;
    json_object_foreach_safe(tools->routes, next, name, route) {
        if (json_integer_value(json_object_get(route, "server")) != (json_int_t)index)
            continue;
        cellkeep_executor_remove_tool(tools->executor, name);
        json_object_del(tools->routes, name);
    }
}

static cellkeep_status offer_tool(struct server_tools *tools, size_t index, const json_t *tool,
                                  json_t *taken, cellkeep_error **error)
{
    const struct entry *entry = &tools->entries[index];
    const json_t *only = json_object_get(entry->server.settings, "only");
    json_t *given_name = json_object_get(tool, "name");
    if (!json_is_text(given_name) || (only && !is_among(given_name, only)) ||
        is_among(given_name, json_object_get(entry->server.settings, "except")))
        return CELLKEEP_OK;
    const char *own = signatures_take_name(taken, json_string_value(given_name), LONGEST_TOOL_NAME);
    AUTO_FREE char *name = own ? text_format("tools.%s.%s", entry->identifier, own) : NULL;
    json_auto_t *route = signatures_describe(tool);
    if (!name || json_object_update_new(route, json_pack("{sO sI}", "tool", given_name, "server",
                                                         (json_int_t)index)) < 0)
        return fail_memory(error);
    TRY(cellkeep_executor_set_tool(tools->executor, name, json_text_or(route, "signature", NULL),
                                   json_text_or(route, "doc", NULL), error));
    return json_object_set(tools->routes, name, route) < 0 ? fail_memory(error) : CELLKEEP_OK;
}

static void tell_of_unknown_names(struct server_tools *tools, const struct tool_server *server,
                                  const json_t *list)
{
    json_auto_t *names = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_append(names, json_object_get(json_array_get(list, i), "name"));
    const json_t *only = json_object_get(server->settings, "only");
    for (size_t i = 0; i < json_array_size(only); i++) {
        const json_t *name = json_array_get(only, i);
        if (json_is_text(name) && !is_among(name, names))
            buffer_printf(&tools->missing, " The server '%s' of --tools has no tool '%s'.",
                          server->name, json_string_value(name));
    }
}

static void take_new_tools(struct server_tools *tools, size_t index)
{
    json_auto_t *list = TAKE(tools->entries[index].server.new_tools);
    json_auto_t *taken = json_object();
    withdraw_tools(tools, index);
    if (!tools->entries[index].is_listed)
        tell_of_unknown_names(tools, &tools->entries[index].server, list);
    for (size_t i = 0; i < json_array_size(list); i++)
        offer_tool(tools, index, json_array_get(list, i), taken,
                   tools->error ? NULL : &tools->error);
    tools->entries[index].is_listed = true;
}

static const json_t *remarks_of(const cellkeep_options *options)
{
    return json_object_get(options_tools_file(options), "remarks");
}

static void make_remarks(struct server_tools *tools)
{
    const json_t *remarks = remarks_of(tools->executor->options);
    for (size_t i = 0; i < json_array_size(remarks); i++) {
        const char *line = json_string_value(json_array_get(remarks, i));
        events_add(&tools->executor->events, CELLKEEP_EVENT_PROGRESS, line, strlen(line));
        tell_missing(tools, line);
    }
}

void server_tools_start(struct server_tools *tools)
{
    if (!tools)
        return;
    if (!tools->has_made_remarks)
        make_remarks(tools);
    tools->has_made_remarks = true;
    cellkeep_error_free(TAKE(tools->error));
    for (size_t i = 0; i < tools->count; i++)
        if (!tools->entries[i].is_listed && tools->entries[i].server.phase == SERVER_DOWN)
            tool_server_start(&tools->entries[i].server);
}

static void leave_out(struct server_tools *tools, struct entry *entry)
{
    log_fault(tools, entry);
    withdraw_tools(tools, (size_t)(entry - tools->entries));
    buffer_printf(&tools->missing, " The tools in tools.%s are missing, since their server %s.",
                  entry->identifier, entry->server.fault);
    entry->is_listed = true;
}

enum readiness server_tools_await(struct server_tools *tools, cellkeep_error **error)
{
    enum readiness readiness = READY;
    for (size_t i = 0; tools && i < tools->count; i++) {
        struct entry *entry = &tools->entries[i];
        if (entry->is_listed)
            continue;
        if (entry->server.phase != SERVER_DOWN) {
            readiness = NOT_YET;
        } else if (tools->log >= 0) {
            leave_out(tools, entry);
        } else {
            AUTO_FREE char *text = describe_fault(&entry->server);
            fail(error, CELLKEEP_UNAVAILABLE, "%s", text ? text : entry->server.name);
            return FAILED;
        }
    }
    if (!tools || !tools->error)
        return readiness;
    if (tools->log < 0) {
        fail_with(error, &tools->error);
        return FAILED;
    }
    write_log(tools, cellkeep_error_message(tools->error));
    tell_missing(tools, "Some tools of --tools could not be offered.");
    cellkeep_error_free(TAKE(tools->error));
    return readiness;
}

static void pass_on(struct server_tools *tools, const cellkeep_event *call)
{
    json_t *route = json_object_get(tools->routes, call->text);
    AUTO(cellkeep_error) *error = NULL;
    json_t *arguments =
        route ? conversion_of_arguments(call->detail, json_object_get(route, "parameters"), &error)
              : NULL;
    if (!arguments) {
        answer(tools, call->call_id, NULL, route ? "TypeError" : "NameError",
               error ? cellkeep_error_message(error) : "this call cannot be passed to a server");
        return;
    }
    AUTO_FREE char *key = text_format("%zu", call->call_id);
    json_object_set(tools->routes_of_calls, key, route);
    tool_server_call(
        &tools->entries[json_integer_value(json_object_get(route, "server"))].server, call->call_id,
        json_pack("{sO so}", "name", json_object_get(route, "tool"), "arguments", arguments));
}

static void take_calls(struct server_tools *tools)
{
    struct events *events = &tools->executor->tool_calls.server_events;
    for (cellkeep_event *event; (event = events_take(events)); cellkeep_event_free(event)) {
        if (event->type == CELLKEEP_EVENT_TOOL_CALL) {
            pass_on(tools, event);
            continue;
        }
        AUTO_FREE char *key = text_format("%zu", event->call_id);
        json_object_del(tools->routes_of_calls, key);
        for (size_t i = 0; i < tools->count; i++)
            tool_server_cancel(&tools->entries[i].server, event->call_id);
    }
}

void server_tools_advance(struct server_tools *tools, bool is_busy)
{
    if (!tools)
        return;
    take_calls(tools);
    for (size_t i = 0; i < tools->count; i++) {
        struct tool_server *server = &tools->entries[i].server;
        if (is_busy)
            tool_server_advance(server);
        else
            server_link_rest(&server->link);
        log_fault(tools, &tools->entries[i]);
        if (server->new_tools)
            take_new_tools(tools, i);
    }
}

bool server_tools_stop(struct server_tools *tools)
{
    bool are_down = true;
    for (size_t i = 0; tools && i < tools->count; i++) {
        tool_server_stop(&tools->entries[i].server);
        tools->entries[i].is_listed = false;
        are_down &= tools->entries[i].server.phase == SERVER_DOWN;
    }
    return are_down;
}

json_t *server_tools_list(const struct server_tools *tools)
{
    json_t *list = tools ? json_array() : NULL, *route;
    const char *name;
    for (size_t i = 0; tools && i < tools->count; i++)
        json_object_foreach(tools->routes, name, route)
            if (json_integer_value(json_object_get(route, "server")) == (json_int_t)i)
                json_array_append_new(list, json_pack("{ss ss ss}", "name", name, "signature",
                                                      json_text_or(route, "signature", ""), "doc",
                                                      json_text_or(route, "doc", "")));
    return list;
}

static void run_round(cellkeep_executor *executor)
{
    loop_end_round(&executor->loop);
    poll_until(&(struct pollfd){executor->loop.fd, POLLIN}, 1, NEVER);
    loop_begin_round(&executor->loop);
    server_tools_advance(executor->server_tools, true);
}

char *cellkeep_tools_list(const cellkeep_options *options, cellkeep_error **error)
{
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, error);
    if (!executor)
        return NULL;
    struct server_tools *tools = executor->server_tools;
    enum readiness readiness;
    for (size_t i = 0; i < json_array_size(remarks_of(options)); i++)
        write_log(tools, json_string_value(json_array_get(remarks_of(options), i)));
    if (tools)
        tools->log = -1;
    server_tools_start(tools);
    while ((readiness = server_tools_await(tools, error)) == NOT_YET)
        run_round(executor);
    json_auto_t *list = tools ? server_tools_list(tools) : json_array();
    while (!server_tools_stop(tools))
        run_round(executor);
    char *text = readiness == READY ? json_to_text(list) : NULL;
    if (readiness == READY && !text)
        fail_memory(error);
    return text;
}
