#include "servers/http/remote/controls.h"

#include "servers/http/remote/operation.h"
#include "servers/http/remote/payload.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/lock.h"

struct control {
    struct remote_request *request;
    const struct socket_frame *frame;
    struct payload payload;
    /* The answer, for those that have one. */
    bool is_so;
};

/* ---- With the links' lock held ---- */

static void cancel(struct client_link *link, const struct remote_request *request)
{
    if (request->number == link->number)
        session_cancel(link->session, REMOTE_CALLER);
}

static void forget(struct client_link *link, const struct remote_request *request)
{
    if (request->number == link->number && link->feed && remote_feed_has_ended(link->feed))
        client_link_advance(link, link->number, NULL);
}

static void renew(struct client_link *link, const struct remote_request *request)
{
    (void)request;
    session_renew_lease(link->session, link->lease);
}

/* ---- With the executor's ---- */

static size_t call_of(const struct control *control)
{
    return (size_t)frame_integer(control->frame, "call");
}

static cellkeep_status send_input(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    const struct socket_frame *frame = ((const struct control *)data)->frame;
    return cellkeep_executor_send_input(executor, frame_flag(frame, "eof") ? NULL : frame->body,
                                        error);
}

static cellkeep_status set_tools(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    return remote_set_tools(executor, ((const struct control *)data)->request, error);
}

static cellkeep_status can_run(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    (void)error;
    struct control *control = data;
    control->is_so = cellkeep_executor_can_run(executor, control->frame->body);
    return CELLKEEP_OK;
}

static cellkeep_status answer_call(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    struct control *control = data;
    const char *value;
    size_t size;
    TRY(payload_map_upload(&control->payload, &value, &size, error));
    return cellkeep_executor_answer_call(executor, call_of(control), value, size, error);
}

static cellkeep_status fail_call(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    const struct control *control = data;
    const char *exception = remote_text(json_object_get(control->frame->header, "exception"));
    return cellkeep_executor_fail_call(executor, call_of(control), exception, control->frame->body,
                                       error);
}

static cellkeep_status refuse_call(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    const struct control *control = data;
    return cellkeep_executor_refuse_call(executor, call_of(control), control->frame->body, error);
}

static cellkeep_status pass_call(cellkeep_executor *executor, void *data, cellkeep_error **error)
{
    return cellkeep_executor_pass_call(executor, call_of(data), error);
}

/* Each has one of the two functions. */
static const struct kind {
    const char *type;
    void (*on_link)(struct client_link *link, const struct remote_request *request);
    executor_use *on_executor;
} kinds[] = {
    {"cancel", cancel},
    {"forget", forget},
    {"renew", renew},
    {"input", NULL, send_input},
    {"tools", NULL, set_tools},
    {"can-run", NULL, can_run},
    {"answer-call", NULL, answer_call},
    {"fail-call", NULL, fail_call},
    {"refuse-call", NULL, refuse_call},
    {"pass-call", NULL, pass_call},
};

/* False if the link is gone. Else gives a reference to its session, if the executor has yet to hear
 * of the request. */
static bool serve_on_link(struct exchange *exchange, const struct kind *kind,
                          const struct remote_request *request, struct session **session)
{
    struct client_links *links = &exchange->owner->links;
    LOCK_SCOPE(&links->lock);
    struct client_link *link = client_links_find(links, exchange->scope, request->session);
    if (!link || !text_equals(link->id, request->link) || session_is_ending(link->session))
        return false;
    if (kind->on_link) {
        kind->on_link(link, request);
        return true;
    }
    if (kind->on_executor == send_input) {
        /* Given twice, it would also answer the next prompt. */
        if (request->number <= link->input_number)
            return true;
        link->input_number = request->number;
    }
    *session = session_ref(link->session);
    return true;
}

bool controls_serve(struct exchange *exchange, struct remote_request *request,
                    struct remote_feed *feed)
{
    const struct kind *kind = kinds;
    while (kind < kinds + COUNT(kinds) && !remote_request_is(request, kind->type))
        kind++;
    if (kind == kinds + COUNT(kinds))
        return false;
    struct session *session = NULL;
    if (!serve_on_link(exchange, kind, request, &session)) {
        remote_feed_end_with_word(feed, "gone");
        return true;
    }
    struct control control = {request, &request->frame,
                              payload_with(take_descriptor(&exchange->body_file))};
    AUTO(cellkeep_error) *error = NULL;
    if (session && session_use_executor(session, kind->on_executor, &control, &error))
        remote_feed_end_with_error(feed, NULL, error);
    else
        remote_feed_end(feed, json_pack("{ss sb}", "type", "done", "is_so", control.is_so),
                        (struct piece){""});
    payload_free(&control.payload);
    session_unref(session);
    return true;
}
