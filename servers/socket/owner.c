#include "servers/socket/owner.h"

#include "servers/socket/service.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

struct errand {
    const struct socket_frame *request;
    char *answer;
};

static cellkeep_status end_call(cellkeep_executor *executor, const struct socket_frame *request,
                                cellkeep_error **error)
{
    size_t id = (size_t)frame_integer(request, "call");
    if (text_equals(request->type, "answer-call"))
        return cellkeep_executor_answer_call(executor, id, request->body, request->size, error);
    if (text_equals(request->type, "refuse-call"))
        return cellkeep_executor_refuse_call(executor, id, request->body, error);
    if (text_equals(request->type, "pass-call"))
        return cellkeep_executor_pass_call(executor, id, error);
    return cellkeep_executor_fail_call(
        executor, id, json_text_or(request->header, "exception", NULL), request->body, error);
}

static cellkeep_status set_tool(cellkeep_executor *executor, const struct socket_frame *request,
                                cellkeep_error **error)
{
    json_auto_t *tool = json_read(request->body, request->size, NULL);
    return cellkeep_executor_set_tool(executor, json_text_or(tool, "name", ""),
                                      json_text_or(tool, "signature", NULL),
                                      json_text_or(tool, "doc", NULL), error);
}

static cellkeep_status carry_out(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    struct errand *errand = data;
    const struct socket_frame *request = errand->request;
    if (text_ends(request->type, "-call")) {
        /* The block would else wait for an answer until its time is up. */
        AUTO(cellkeep_error) *cause = NULL;
        if (end_call(executor, request, &cause) != CELLKEEP_OK)
            cellkeep_executor_fail_call(executor, (size_t)frame_integer(request, "call"), NULL,
                                        cellkeep_error_message(cause), NULL);
    } else if (text_equals(request->type, "set-tool")) {
        return set_tool(executor, request, error);
    } else if (text_equals(request->type, "remove-tool")) {
        cellkeep_executor_remove_tool(executor, request->body);
    } else if (text_equals(request->type, "can-run")) {
        errand->answer =
            strdup(cellkeep_executor_can_run(executor, request->body) ? "true" : "false");
    } else if (text_equals(request->type, "describe")) {
        errand->answer = cellkeep_executor_describe(executor);
    }
    return CELLKEEP_OK;
}

void owner_serve(struct caller *caller, const struct socket_frame *request)
{
    if (text_equals(request->type, "own") && !caller->is_owner &&
        service_take_owner(caller->session)) {
        caller->is_owner = true;
        caller->is_person = false;
    }
    struct errand errand = {request};
    AUTO(cellkeep_error) *error = NULL;
    cellkeep_status status = session_use_executor(caller->session, carry_out, &errand, &error);
    const char *body = error           ? cellkeep_error_message(error)
                       : errand.answer ? errand.answer
                                       : "null";
    if (!text_ends(request->type, "-call"))
        peer_queue(&caller->peer, "aside", json_pack("{si}", "status", (int)status), body,
                   strlen(body));
    free(errand.answer);
}

static void send_files(struct caller *caller, cellkeep_event *event)
{
    AUTO_BUFFER paths = BUFFER(MIB);
    const char *path;
    for (size_t i = 0; (path = cellkeep_event_file(event, i)); i++)
        buffer_append(&paths, path, strlen(path) + 1);
    if (paths.size)
        peer_queue(&caller->peer, "files", NULL, paths.data, paths.size);
}

bool owner_see(struct caller *caller, cellkeep_event *event)
{
    size_t id = cellkeep_event_call_id(event), size = 0;
    if (!id) {
        send_files(caller, event);
        return false;
    }
    const char *arguments = cellkeep_event_value(event, &size);
    json_t *header = json_pack("{sI ss sb}", "call", (json_int_t)id, "name",
                               cellkeep_event_text(event, &(size_t){0}), "dropped",
                               cellkeep_event_get_type(event) == CELLKEEP_EVENT_TOOL_DROPPED);
    peer_queue(&caller->peer, "tool", header, arguments ? arguments : "", arguments ? size : 0);
    return true;
}
