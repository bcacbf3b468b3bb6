/* What each of Jupyter's requests asks of the session, and what the answer becomes. */
#include "cli/verbs/jupyter/bridge.h"

#include "support/clock.h"
#include "support/json.h"
#include "support/text.h"

#define NEWS_PAUSE (250 * MILLISECOND)
#define COMM_MESSAGES "comm_open comm_msg comm_close"
/* The session's kernel is not trusted, and must not speak for this one. */
#define PASSED_ON                                                                                  \
    "stream display_data update_display_data execute_result clear_output error " COMM_MESSAGES

static const struct {
    const char *type;
    cellkeep_query query;
} questions[] = {
    {"complete_request", CELLKEEP_QUERY_COMPLETE},
    {"inspect_request", CELLKEEP_QUERY_INSPECT},
    {"is_complete_request", CELLKEEP_QUERY_IS_COMPLETE},
};

static json_t *content_of(const json_t *request)
{
    return json_object_get(request, "content");
}

static const char *id_of(const json_t *request)
{
    return json_text_or(json_object_get(request, "header"), "msg_id", "");
}

/* These two take over `content`. */
static void publish(struct bridge *bridge, const json_t *parent, const char *type, json_t *content)
{
    jupyter_send(&bridge->sockets, JUPYTER_IOPUB, parent,
                 json_pack("{ss so*}", "type", type, "content", content));
}

static void reply(struct bridge *bridge, enum jupyter_channel channel, const json_t *request,
                  json_t *content)
{
    const char *type = jupyter_type_of(request);
    int stem = (int)(strlen(type) - strlen("request"));
    jupyter_send(
        &bridge->sockets, channel, request,
        json_pack("{so so*}", "type", json_sprintf("%.*sreply", stem, type), "content", content));
}

static void publish_status(struct bridge *bridge, const json_t *parent, const char *state)
{
    publish(bridge, parent, "status", json_pack("{ss}", "execution_state", state));
}

static void publish_text(struct bridge *bridge, const char *stream, json_t *text)
{
    publish(bridge, bridge->current, "stream", json_pack("{ss so}", "name", stream, "text", text));
}

static void pass_on(struct bridge *bridge, json_t *message)
{
    const char *type = json_text_or(message, "type", "");
    bridge->has_shown_error |= text_equals(type, "error");
    if (text_among(type, PASSED_ON))
        jupyter_send(&bridge->sockets, JUPYTER_IOPUB, bridge->current, json_incref(message));
}

static void answer_at_once(struct bridge *bridge, enum jupyter_channel channel,
                           const json_t *request, json_t *content)
{
    publish_status(bridge, request, "busy");
    reply(bridge, channel, request, content);
    publish_status(bridge, request, "idle");
}

static json_t *failure(const char *name, const char *value)
{
    return json_pack("{ss ss so s[o]}", "status", "error", "ename", name, "evalue",
                     json_from_bytes(value, strlen(value)), "traceback",
                     json_sprintf("%s: %s", name, value));
}

static json_t *kernel_info(struct bridge *bridge)
{
    bridge_connect(bridge, NULL);
    json_t *language = json_object_get(bridge->status, "language_info");
    language = json_is_object(language)
                   ? json_incref(language)
                   : json_pack("{ss}", "name", json_text_or(bridge->status, "language", "python"));
    return json_pack("{ss ss ss ss so so s[]}", "status", "ok", "protocol_version", "5.3",
                     "implementation", "cellkeep", "implementation_version", cellkeep_version(),
                     "language_info", language, "banner",
                     json_sprintf("cellkeep's session '%s'", bridge->name), "help_links");
}

/* Editors send code of their own unseen, such as a change of folder. The session is someone's, and
 * all that runs in it is a step, so that code is left out. */
static json_t *answer_unrun_cell(const struct bridge *bridge, const json_t *content)
{
    const char *code = json_text_or(content, "code", "");
    json_t *answer = NULL;
    if (!code[strspn(code, " \t\r\n")])
        answer = json_pack("{ss s{} s[]}", "status", "ok", "user_expressions", "payload");
    else if (json_is_true(json_object_get(content, "silent")) ||
             json_is_false(json_object_get(content, "store_history")))
        answer = failure("NotRun", "a shared session runs no hidden code");
    json_object_set_new(answer, "execution_count", json_integer(bridge->execution_count));
    return answer;
}

bool requests_answer_here(struct bridge *bridge, enum jupyter_channel channel,
                          const json_t *request)
{
    const char *type = jupyter_type_of(request);
    json_t *answer = NULL;
    if (text_equals(type, "kernel_info_request"))
        answer = kernel_info(bridge);
    else if (text_equals(type, "history_request"))
        answer = json_pack("{ss s[]}", "status", "ok", "history");
    else if (channel == JUPYTER_CONTROL && text_among(type, "shutdown_request interrupt_request"))
        answer = json_pack("{ss sO*}", "status", "ok", "restart",
                           json_object_get(content_of(request), "restart"));
    else if (text_equals(type, "execute_request"))
        answer = answer_unrun_cell(bridge, content_of(request));
    if (answer)
        answer_at_once(bridge, channel, request, answer);
    return answer || !text_among(type, "execute_request complete_request inspect_request "
                                       "is_complete_request comm_info_request " COMM_MESSAGES);
}

void requests_abort(struct bridge *bridge, const json_t *request)
{
    answer_at_once(bridge, JUPYTER_SHELL, request, json_pack("{ss}", "status", "aborted"));
}

static void ask(struct bridge *bridge, cellkeep_query query, const char *text, size_t cursor)
{
    json_t *header = json_pack("{si sI sb}", "query", (int)query, "cursor", (json_int_t)cursor,
                               "routine", !bridge->current);
    bridge_ask(bridge, "query", header, text, strlen(text));
}

static void ask_for_widgets(struct bridge *bridge, const json_t *request)
{
    json_auto_t *message = NULL;
    if (text_among(jupyter_type_of(request), COMM_MESSAGES))
        message = json_pack("{ss ss sO sO sO}", "type", jupyter_type_of(request), "id",
                            id_of(request), "content", content_of(request), "metadata",
                            json_object_get(request, "metadata"), "buffers",
                            json_object_get(request, "buffers"));
    AUTO_FREE char *text = message ? json_to_text(message) : NULL;
    bool is_new = !bridge->has_asked_for_widgets;
    bridge->has_asked_for_widgets = true;
    ask(bridge, CELLKEEP_QUERY_WIDGETS, text ? text : "", is_new);
}

static void run_cell(struct bridge *bridge, const json_t *request)
{
    json_t *code = json_object_get(content_of(request), "code");
    bool takes_input = json_is_true(json_object_get(content_of(request), "allow_stdin"));
    bridge->has_shown_error = false;
    publish(bridge, request, "execute_input",
            json_pack("{sO sI}", "code", code, "execution_count", bridge->execution_count + 1));
    bridge_ask(
        bridge, "execute",
        json_pack("{sb sb ss}", "events", true, "input", takes_input, "jupyter_id", id_of(request)),
        json_string_value(code), json_string_length(code));
}

void requests_begin(struct bridge *bridge, json_t *request)
{
    const char *type = jupyter_type_of(request);
    const char *code = json_text_or(content_of(request), "code", "");
    size_t cursor = (size_t)json_integer_value(json_object_get(content_of(request), "cursor_pos"));
    bridge->current = request;
    if (request)
        publish_status(bridge, request, "busy");
    for (size_t i = 0; i < COUNT(questions); i++)
        if (text_equals(type, questions[i].type)) {
            ask(bridge, questions[i].query, code, text_skip_characters(code, strlen(code), cursor));
            return;
        }
    if (text_equals(type, "execute_request"))
        run_cell(bridge, request);
    else
        ask_for_widgets(bridge, request);
}

void requests_see_event(struct bridge *bridge, const struct socket_frame *event)
{
    size_t size = (size_t)frame_integer(event, "text_size");
    json_int_t type = frame_integer(event, "event");
    if (size >= event->size || !bridge->current)
        return;
    json_auto_t *detail = type == CELLKEEP_EVENT_JUPYTER || type == CELLKEEP_EVENT_INPUT
                              ? json_read(event->body + size + 1, event->size - size - 1, NULL)
                              : NULL;
    if (type == CELLKEEP_EVENT_STDOUT || type == CELLKEEP_EVENT_STDERR)
        publish_text(bridge, type == CELLKEEP_EVENT_STDOUT ? "stdout" : "stderr",
                     json_from_bytes(event->body, size));
    else if (type == CELLKEEP_EVENT_NOTE || type == CELLKEEP_EVENT_PROGRESS)
        publish_text(bridge, "stderr", json_sprintf("%.*s\n", (int)size, event->body));
    else if (type == CELLKEEP_EVENT_JUPYTER)
        pass_on(bridge, detail);
    else if (type == CELLKEEP_EVENT_INPUT)
        jupyter_send(&bridge->sockets, JUPYTER_STDIN, bridge->current,
                     json_pack("{ss sO*}", "type", "input_request", "content", detail));
}

static json_t *end_cell(struct bridge *bridge, const json_t *result, const char *problem)
{
    const char *status = json_text_or(result, "status", "");
    const json_t *error = json_object_get(result, "error");
    json_t *content = NULL;
    if (text_equals(status, "ok"))
        content = json_pack("{ss s{} s[]}", "status", "ok", "user_expressions", "payload");
    else if (problem)
        content = failure("cellkeep", problem);
    else
        content = failure(json_text_or(error, "name", status), json_text_or(error, "value", ""));
    if ((problem || json_is_object(error)) && !bridge->has_shown_error)
        publish(bridge, bridge->current, "error", json_copy(content));
    const json_t *count = json_object_get(result, "execution_count");
    if (result)
        bridge->execution_count =
            json_integer_value(json_is_integer(count) ? count : json_object_get(result, "index"));
    json_object_set_new(content, "execution_count", json_integer(bridge->execution_count));
    bridge->is_aborting =
        !text_equals(status, "ok") &&
        !json_is_false(json_object_get(content_of(bridge->current), "stop_on_error"));
    /* A restore may have changed widgets. The kernel knows by now which this client has. */
    bridge->has_asked_for_widgets = true;
    bridge->news_at = 0;
    return content;
}

static json_t *end_widgets(struct bridge *bridge, const json_t *answer, const char *problem)
{
    const json_t *messages = json_object_get(answer, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        pass_on(bridge, json_array_get(messages, i));
    problem = json_text_or(answer, "problem", problem);
    if (problem && text_equals(jupyter_type_of(bridge->current), "comm_msg"))
        publish_text(bridge, "stderr", json_sprintf("[cellkeep: %s]\n", problem));
    if (answer)
        bridge->has_widgets = json_object_size(json_object_get(answer, "comms")) > 0;
    bridge->news_at = bridge->has_widgets ? clock_now() + NEWS_PAUSE : NEVER;

    const char *target = json_text_or(content_of(bridge->current), "target_name", NULL), *id;
    json_t *comms = json_object(), *comm;
    json_object_foreach(json_object_get(answer, "comms"), id, comm)
        if (!target || text_equals(json_text_or(comm, "target_name", NULL), target))
            json_object_set(comms, id, comm);
    return json_pack("{ss so}", "status", "ok", "comms", comms);
}

/* Jupyter counts in characters. */
static json_t *end_question(const struct bridge *bridge, json_t *answer, const char *problem)
{
    static const char *const positions[] = {"cursor_start", "cursor_end"};
    const char *code = json_text_or(content_of(bridge->current), "code", "");
    for (size_t i = 0; i < COUNT(positions); i++) {
        json_t *position = json_object_get(answer, positions[i]);
        size_t size = strnlen(code, (size_t)json_integer_value(position));
        json_integer_set(position, (json_int_t)text_count_characters(code, size));
    }
    return answer ? json_incref(answer) : failure("cellkeep", problem);
}

void requests_finish(struct bridge *bridge, json_t *answer, const char *problem)
{
    const char *type = jupyter_type_of(bridge->current);
    json_auto_t *content = NULL;
    if (text_equals(type, "execute_request"))
        content = end_cell(bridge, answer, problem);
    else if (!*type || text_starts(type, "comm_"))
        content = end_widgets(bridge, answer, problem);
    else
        content = end_question(bridge, answer, problem);
    if (text_ends(type, "_request"))
        reply(bridge, JUPYTER_SHELL, bridge->current, TAKE(content));
    if (bridge->current)
        publish_status(bridge, bridge->current, "idle");
    json_decref(TAKE(bridge->current));
    bridge->is_waiting = false;
}
