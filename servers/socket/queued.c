#include "servers/socket/queued.h"

#include "servers/socket/owner.h"
#include "servers/socket/replies.h"
#include "servers/socket/service.h"
#include "sessions/person.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

/* The executor cannot wait for a slow reader, or its deadlines would pass. */
#define MAX_BACKLOG (8 * MIB)

struct queued {
    struct caller *caller;
    struct socket_frame request;
};

static const struct {
    const char *type;
    enum call_operation operation;
} operations[] = {
    {"start", CALL_START},       {"execute", CALL_EXECUTE},     {"query", CALL_QUERY},
    {"restart", CALL_RESTART},   {"fork", CALL_FORK},           {"join", CALL_HANDLER_ONLY},
    {"put", CALL_PUT_FILE},      {"get", CALL_GET_FILE},        {"files", CALL_LIST_FILES},
    {"detach", CALL_BACKGROUND}, {"set-value", CALL_SET_VALUE}, {"get-value", CALL_GET_VALUE},
    {"wait", CALL_WAIT},         {"save", CALL_SAVE},           {"stop", CALL_STOP},
    {"report", CALL_EXPORT},
};

static cellkeep_status prepare(struct call *call, struct session *session, cellkeep_error **error)
{
    const struct queued *queued = call->data;
    if (call->operation != CALL_FORK)
        return CELLKEEP_OK;
    return service_open_fork(session, call, queued->request.body, error);
}

static void see(struct call *call, cellkeep_event *event)
{
    static const char gap[] = "[... output is left out here; it came faster than it was read ...]";
    const struct queued *queued = call->data;
    struct caller *caller = queued->caller;
    cellkeep_event_type type = cellkeep_event_get_type(event);
    if (caller->is_owner && owner_see(caller, event))
        return;
    if (type != CELLKEEP_EVENT_PROGRESS && type != CELLKEEP_EVENT_INPUT &&
        !frame_flag(&queued->request, "events"))
        return;
    bool is_vital = type == CELLKEEP_EVENT_INPUT || type == CELLKEEP_EVENT_ERROR ||
                    type == CELLKEEP_EVENT_NOTE || type == CELLKEEP_EVENT_JUPYTER;
    size_t size, backlog = caller->peer.out.backlog;
    const char *text = cellkeep_event_text(event, &size);
    if (!caller->is_behind && backlog > MAX_BACKLOG)
        reply_event(&caller->peer, CELLKEEP_EVENT_NOTE, gap, strlen(gap), NULL);
    caller->is_behind = backlog > (caller->is_behind ? 0 : MAX_BACKLOG);
    if (!caller->is_behind || (is_vital && backlog < 8 * MAX_BACKLOG))
        reply_event(&caller->peer, type, text, size, cellkeep_event_json(event));
}

static void remark_on(const struct call *call, struct record *record)
{
    if (call->operation == CALL_RESTART) {
        record_add(record, RECORD_REMARK, "The kernel was restarted here.");
    } else if (call->operation == CALL_QUERY && call->query.kind == CELLKEEP_QUERY_ROLLBACK) {
        AUTO_FREE char *remark = text_format(
            "The session was rolled back to this checkpoint:\n\n    %s", call->query.text);
        record_add(record, RECORD_REMARK, remark);
    } else if (call->operation == CALL_QUERY &&
               call->query.kind == CELLKEEP_QUERY_ROLLBACK_TO_STEP) {
        AUTO_FREE char *remark =
            text_format("The session was rolled back to step %zu.", call->query.cursor);
        record_add(record, RECORD_REMARK, remark);
    }
}

static void reply_to(struct peer *peer, const struct call *call, struct session *session,
                     const struct call_outcome *outcome)
{
    if (call->operation == CALL_FORK) {
        json_t *status = status_of(call->fork);
        json_auto_t *details = json_read(outcome->json, outcome->size, NULL);
        json_object_set(status, "not_restored", json_object_get(details, "not_restored"));
        bool is_copy =
            call->isolates_fork ||
            cellkeep_options_flag(session_settings(session)->options, CELLKEEP_OPTION_UNDO_FILES);
        json_object_set_new(
            status, "note",
            json_string(is_copy ? "It has its own copy of the files, which goes when it stops."
                                : "The two share their files."));
        reply_json(peer, status);
    } else if (call->operation == CALL_BACKGROUND) {
        reply_json(peer, json_pack("{ss}", "handle", call->watch.handle));
    } else if (outcome->size) {
        peer_queue(peer, "done", NULL, outcome->json, outcome->size);
    } else {
        reply_json(peer, status_of(session));
    }
}

static void reply_with_end(struct peer *peer, const struct watch *watch,
                           const struct call_outcome *outcome)
{
    const char *problem = outcome->error ? cellkeep_error_message(outcome->error) : NULL;
    reply_json(peer, json_pack("{ss sb ss* so*}", "handle", watch->handle, "more", watch->has_more,
                               "problem", problem, "result",
                               json_read(outcome->json, outcome->size, NULL)));
}

/* A stop that goes through is answered when the session has ended. */
static void refuse_stop(struct caller *caller, const cellkeep_error *cause)
{
    const char *name = session_name(caller->session);
    AUTO(cellkeep_error) *error = NULL;
    fail(&error, CELLKEEP_UNAVAILABLE,
         "the session '%s' was not saved (%s), so it is still open; mend that and stop it again, "
         "or end it unsaved with 'cellkeep session stop %s --discard'",
         name, cellkeep_error_message(cause), name);
    caller->awaits_stop = false;
    reply_error(&caller->peer, error);
}

/* One that was dropped gets no reply: its connection's end says that the session is gone. */
static void finish(struct call *call, struct session *session, const struct call_outcome *outcome)
{
    AUTO_FREE struct queued *queued = call->data;
    struct peer *peer = &queued->caller->peer;
    if (call->operation != CALL_STOP && outcome->end == CALL_SERVED) {
        AUTO_BUFFER news = BUFFER(MIB);
        session_tell_of_store(session, &news);
        reply_notices(peer, buffer_text(&news));
    }
    if (call->operation == CALL_STOP && outcome->end != CALL_WITHDRAWN) {
        if (outcome->error)
            refuse_stop(queued->caller, outcome->error);
    } else if (outcome->end == CALL_WITHDRAWN) {
        AUTO(cellkeep_error) *error = NULL;
        fail(&error, CELLKEEP_CANCELLED, "cancelled while waiting for the session to be free");
        reply_error(peer, error);
    } else if (call_is_beside_queue(call) && call->watch.has_ended) {
        reply_with_end(peer, &call->watch, outcome);
    } else if (outcome->error) {
        reply_error(peer, outcome->error);
    } else if (outcome->end == CALL_SERVED) {
        remark_on(call, session_record(session));
        reply_to(peer, call, session, outcome);
    }
    frame_free(&queued->request);
    /* The caller may be freed as soon as it is counted down; the service's bell lasts longer. */
    int bell = peer->out.bell;
    queued->caller->unfinished--;
    bell_ring(bell);
}

static cellkeep_status make_block(struct call *call, struct socket_frame *request,
                                  cellkeep_error **error)
{
    AUTO_FREE char *code = TAKE(request->body);
    call->block = cellkeep_block_new(json_text_or(request->header, "language", NULL), code,
                                     request->size, error);
    if (!call->block)
        return CELLKEEP_INVALID;
    TRY(cellkeep_block_set_comment(call->block, json_text_or(request->header, "comment", NULL),
                                   error));
    TRY(cellkeep_block_set_jupyter_id(call->block, json_text_or(request->header, "jupyter_id", ""),
                                      error));
    if (json_object_get(request->header, "atomic"))
        cellkeep_block_set_atomic(call->block, frame_flag(request, "atomic"));
    double seconds;
    if (json_to_number(json_object_get(request->header, "timeout"), &seconds))
        TRY(cellkeep_block_set_timeout(call->block, seconds, error));
    return CELLKEEP_OK;
}

static cellkeep_status read_file(struct call *call, const struct socket_frame *request,
                                 cellkeep_error **error)
{
    size_t start = strlen(request->body) + 1;
    if (start >= request->size || request->body[start] != '/')
        return fail(error, CELLKEEP_INVALID, "the request lacks the absolute path of a file");
    call->file = (struct file_arguments){request->body,
                                         request->body + start,
                                         frame_flag(request, "with_work_dir"),
                                         frame_flag(request, "portable"),
                                         .is_clean = frame_flag(request, "clean"),
                                         .verifies = frame_flag(request, "verify")};
    return CELLKEEP_OK;
}

/* The body is the name or the expression, and for a value to set, a NUL and that. */
static void read_value(struct call *call, const struct socket_frame *request)
{
    size_t start = strlen(request->body);
    start += start < request->size;
    call->value =
        (struct value_arguments){request->body, request->body + start, request->size - start};
    if (!json_to_number(json_object_get(request->header, "timeout"), &call->value.timeout))
        call->value.timeout = -1;
}

static cellkeep_status read_watch(struct call *call, struct socket_frame *request,
                                  cellkeep_error **error)
{
    struct watch *watch = &call->watch;
    if (call->operation == CALL_WAIT) {
        if (!json_to_number(json_object_get(request->header, "seconds"), &watch->seconds))
            watch->seconds = -1;
        return call_set_handle(call, request->body, error);
    }
    json_to_number(json_object_get(request->header, "timeout"), &watch->seconds);
    watch->may_fail = frame_flag(request, "may_fail");
    TRY(call_set_handle(call, json_text_or(request->header, "after", ""), error));
    return make_block(call, request, error);
}

static cellkeep_status read_fork_options(struct call *call, const struct socket_frame *request,
                                         cellkeep_error **error)
{
    cellkeep_fork_options *options = call->fork_options = cellkeep_fork_options_new();
    if (!options)
        return fail_memory(error);
    call->isolates_fork = frame_flag(request, "isolated");
    cellkeep_fork_options_set_isolated(options, call->isolates_fork);
    if (json_object_get(request->header, "step"))
        cellkeep_fork_options_set_step(options, (size_t)frame_integer(request, "step"));
    call->seeds_fork = json_object_get(request->header, "seed");
    call->seed = (size_t)frame_integer(request, "seed");
    return call->seeds_fork ? cellkeep_fork_options_set_seed(options, call->seed, error)
                            : CELLKEEP_OK;
}

cellkeep_status queued_read_arguments(struct call *call, struct socket_frame *request,
                                      cellkeep_error **error)
{
    switch (call->operation) {
    case CALL_EXECUTE:
        return make_block(call, request, error);
    case CALL_QUERY:
        call->query =
            (struct query_arguments){(cellkeep_query)frame_integer(request, "query"), request->body,
                                     (size_t)frame_integer(request, "cursor")};
        return CELLKEEP_OK;
    case CALL_FORK:
        return read_fork_options(call, request, error);
    case CALL_SEED:
        call->seed = (size_t)frame_integer(request, "seed");
        return CELLKEEP_OK;
    case CALL_SET_VALUE:
    case CALL_GET_VALUE:
        read_value(call, request);
        return CELLKEEP_OK;
    case CALL_LIST_FILES:
        call->file.path = request->body;
        return CELLKEEP_OK;
    case CALL_PUT_FILE:
    case CALL_GET_FILE:
    case CALL_SAVE:
    case CALL_EXPORT:
        return read_file(call, request, error);
    default:
        return call_is_beside_queue(call) ? read_watch(call, request, error) : CELLKEEP_OK;
    }
}

static struct call *make_call(const struct caller *caller, struct socket_frame *request,
                              cellkeep_error **error)
{
    static const struct call_handlers handlers = {.prepare = prepare, .see = see, .finish = finish};
    size_t kind = 0;
    while (kind < COUNT(operations) && !text_equals(operations[kind].type, request->type))
        kind++;
    if (kind == COUNT(operations)) {
        fail(error, CELLKEEP_UNSUPPORTED,
             "the session was started by cellkeep %s, which has no request '%s'",
             cellkeep_version(), request->type);
        return NULL;
    }
    AUTO(call) *call = call_new(&handlers, operations[kind].operation, caller->name, NULL);
    if (!call) {
        fail_memory(error);
        return NULL;
    }
    if (queued_read_arguments(call, request, error) != CELLKEEP_OK)
        return NULL;
    call->reserves = call->operation == CALL_HANDLER_ONLY && frame_flag(request, "hold");
    call->is_persons = caller_is_person(caller, request);
    call->answers_input = frame_flag(request, "input");
    call->is_routine = call->runs_to_end =
        call->operation == CALL_QUERY && frame_flag(request, "routine");
    return TAKE(call);
}

void queued_submit(struct caller *caller, struct socket_frame *request)
{
    static const char notice[] = "the session is in use; waiting until it is free";
    AUTO(cellkeep_error) *error = NULL;
    AUTO(call) *call = make_call(caller, request, &error);
    struct queued *queued = call ? malloc(sizeof *queued) : NULL;
    if (!queued) {
        if (call)
            fail_memory(&error);
        reply_error(&caller->peer, error);
        return;
    }
    if (call->operation != CALL_START && call->operation != CALL_STOP &&
        !call_is_beside_queue(call) && session_would_wait(caller->session, caller->name))
        reply_event(&caller->peer, CELLKEEP_EVENT_PROGRESS, notice, strlen(notice), NULL);
    if (call_is_agents_block(call) && session_is_held(caller->session))
        reply_notices(&caller->peer, "the person who watches the session is holding this block");
    *queued = (struct queued){caller, *request};
    call->data = queued;
    caller->unfinished++;
    cellkeep_status status = session_submit(caller->session, call, &error);
    if (status == CELLKEEP_OK) {
        *request = (struct socket_frame){0};
        call = NULL;
    } else {
        /* If the session is stopping, the caller hears so when it has. */
        if (status != CELLKEEP_UNAVAILABLE)
            reply_error(&caller->peer, error);
        caller->unfinished--;
        free(queued);
    }
}
