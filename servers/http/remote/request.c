#include "servers/http/remote/request.h"

#include "servers/http/fields.h"
#include "support/handles.h"
#include "support/json.h"

/* Parsed, three bytes such as "{}," take a hundred times as much. */
#define MAX_VALUES 10000

const char *remote_text(const json_t *value)
{
    const char *text = json_is_text(value) ? json_string_value(value) : NULL;
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

/* Only code may hold a NUL. */
static cellkeep_status take_text(struct remote_request *request, cellkeep_error **error)
{
    struct socket_frame *frame = &request->frame;
    const json_t *text = json_object_get(frame->header, "text");
    bool is_code = remote_request_is(request, "execute") || remote_request_is(request, "recall");
    if (text && !(is_code ? json_is_string(text) : remote_text(text) != NULL))
        return fail(error, CELLKEEP_INVALID, "a path, label or name must be text without a NUL");
    frame->size = json_string_length(text);
    if (!(frame->body = calloc(1, frame->size + 1)))
        return fail_memory(error);
    if (frame->size)
        memcpy(frame->body, json_string_value(text), frame->size);
    json_object_del(frame->header, "text");
    return CELLKEEP_OK;
}

cellkeep_status remote_request_read(struct remote_request *request, const char *json, size_t size,
                                    cellkeep_error **error)
{
    *request = (struct remote_request){0};
    if (field_count_json_values(json, size) > MAX_VALUES)
        return fail(error, CELLKEEP_INVALID, "a request may hold %d JSON values", MAX_VALUES);
    struct socket_frame *frame = &request->frame;
    frame->header = json_read(json, size, NULL);
    if (!json_is_object(frame->header))
        return fail(error, CELLKEEP_INVALID, "the request is not an object in JSON");
    if (frame_integer(frame, "protocol") != REMOTE_PROTOCOL)
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "the server is cellkeep %s; install that version of the package",
                    cellkeep_version());
    frame->type = remote_text(json_object_get(frame->header, "type"));
    request->session = remote_text(json_object_get(frame->header, "session"));
    if (!frame->type || !request->session || !field_is_session_name(request->session))
        return fail(error, CELLKEEP_INVALID,
                    "a request needs a type, and a session of 1 to 64 printable characters");
    /* One that is too large to read would pass for 0. */
    for (const char *const *key = (const char *const[]){"seed", "step", NULL}; *key; key++) {
        const json_t *value = json_object_get(frame->header, *key);
        if (value && !json_is_integer(value))
            return fail(error, CELLKEEP_INVALID, "the %s is out of range", *key);
    }
    const char *link = remote_text(json_object_get(frame->header, "link"));
    request->link = link ? link : "";
    request->number = frame_integer(frame, "number");
    return take_text(request, error);
}

void remote_request_free(struct remote_request *request)
{
    frame_free(&request->frame);
}

static const char *part_of(const json_t *tool, const char *key)
{
    return remote_text(json_object_get(tool, key));
}

cellkeep_status remote_set_tools(cellkeep_executor *executor, void *request, cellkeep_error **error)
{
    const json_t *header = ((const struct remote_request *)request)->frame.header;
    json_t *tools = json_object_get(header, "tools"), *each;
    AUTO(cellkeep_options) *trial = cellkeep_options_new();
    if (!trial)
        return fail_memory(error);
    const char *name;
    json_object_foreach(tools, name, each)
        TRY(cellkeep_options_set_tool(trial, name, part_of(each, "signature"), part_of(each, "doc"),
                                      error));
    size_t index;
    json_array_foreach(json_object_get(header, "removed"), index, each)
        if (remote_text(each))
            cellkeep_executor_remove_tool(executor, remote_text(each));
    json_object_foreach(tools, name, each)
        TRY(cellkeep_executor_set_tool(executor, name, part_of(each, "signature"),
                                       part_of(each, "doc"), error));
    return CELLKEEP_OK;
}
