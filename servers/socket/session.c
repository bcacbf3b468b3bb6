/* One named session: whose turn it is, and what becomes of each request. */
#include "servers/socket/server.h"

#include "support/handles.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#include <sys/resource.h>

struct session *session_new(struct server *server, const char *name, double idle_timeout,
                            cellkeep_error **error)
{
    AUTO_FREE struct session *session = malloc(sizeof *session);
    if (!session)
        return fail_memory(error), NULL;
    *session = (struct session){.next = server->sessions,
                                .server = server,
                                .idle_timeout = idle_timeout,
                                .last_used = clock_now()};
    if (address_listen(name, &session->listener, error))
        return NULL;
    session->journal = journal_new();
    return server->sessions = TAKE(session);
}

void session_free(struct session *session)
{
    cellkeep_executor_free(session->executor);
    for (struct caller *caller = session->server->callers; caller; caller = caller->next)
        if (caller->session == session)
            caller_dismiss(caller);
    journal_free(&session->journal);
    frame_free(&session->request);
    free(session);
}

void session_stop(struct session *session)
{
    if (session->phase >= SESSION_STOPPING)
        return;
    address_release(&session->listener);
    /* One that is still being forked ends when that has. */
    bool failed = session->executor && cellkeep_executor_begin_stop(session->executor, NULL);
    session->phase = failed ? SESSION_ENDED : SESSION_STOPPING;
}

bool session_cancel(struct session *session)
{
    if (session->request.type)
        cellkeep_executor_cancel(session->executor);
    return session->request.type;
}

static struct caller *next_in_line(const struct session *session, size_t *count)
{
    struct caller *first = NULL;
    for (struct caller *caller = session->server->callers; caller; caller = caller->next) {
        if (caller->session != session || !caller->waiting.type)
            continue;
        ++*count;
        if ((!session->holder || caller == session->holder) &&
            (!first || caller->ticket < first->ticket))
            first = caller;
    }
    return first;
}

json_t *session_status(const struct session *session)
{
    size_t waiting = 0;
    next_in_line(session, &waiting);
    bool is_live = session->phase == SESSION_LIVE, is_busy = session->request.type;
    json_t *status = json_pack(
        "{ss si ss sI sI sI sf}", "name", session->listener.name, "pid", getpid(), "status",
        !is_live  ? "starting"
        : is_busy ? "busy"
                  : "idle",
        "blocks", (json_int_t)session->blocks, "waiting", (json_int_t)waiting, "idle_seconds",
        (json_int_t)(is_busy ? 0 : (clock_now() - session->last_used) / SECOND), "idle_timeout",
        session->idle_timeout);
    AUTO_FREE char *description = is_live ? cellkeep_executor_describe(session->executor) : NULL;
    json_auto_t *facts = description ? json_read(description, strlen(description), NULL) : NULL;
    json_object_update_missing(status, facts);
    return status;
}

static cellkeep_status begin_block(struct session *session, cellkeep_error **error)
{
    const struct frame *request = &session->request;
    AUTO(cellkeep_block) *block = cellkeep_block_new(
        json_text_or(request->header, "language", NULL), request->body, request->size, error);
    if (!block)
        return CELLKEEP_INVALID;
    double timeout;
    if (json_to_number(json_object_get(request->header, "timeout"), &timeout))
        TRY(cellkeep_block_set_timeout(block, timeout, error));
    if (json_object_get(request->header, "atomic"))
        cellkeep_block_set_atomic(block, frame_flag(request, "atomic"));
    return cellkeep_executor_begin_execute(session->executor, block, error);
}

static cellkeep_status begin_fork(struct session *session, cellkeep_error **error)
{
    /* Each fork takes a score of descriptors in this process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    session->fork =
        session_new(session->server, session->request.body, session->idle_timeout, error);
    return session->fork ? cellkeep_executor_begin_fork(session->executor, error)
                         : CELLKEEP_INVALID;
}

static cellkeep_status begin_request(struct session *session, cellkeep_error **error)
{
    const struct frame *request = &session->request;
    if (text_equals(request->type, "start"))
        return cellkeep_executor_begin_start(session->executor, error);
    if (text_equals(request->type, "execute"))
        return begin_block(session, error);
    if (text_equals(request->type, "query"))
        return cellkeep_executor_begin_query(
            session->executor, (cellkeep_query)frame_integer(request, "query"), request->body,
            (size_t)frame_integer(request, "cursor"), error);
    if (text_equals(request->type, "restart"))
        return cellkeep_executor_begin_restart(session->executor, error);
    if (text_equals(request->type, "fork"))
        return begin_fork(session, error);
    return fail(error, CELLKEEP_UNSUPPORTED,
                "the session was started by cellkeep %s, which has no request '%s'",
                cellkeep_version(), request->type);
}

/* `executor` is NULL if the fork failed. */
static void finish_fork(struct session *session, cellkeep_executor *executor)
{
    struct session *fork = TAKE(session->fork);
    fork->executor = executor;
    if (!executor || fork->phase != SESSION_STARTING) {
        address_release(&fork->listener);
        fork->phase = SESSION_ENDED;
        return;
    }
    fork->phase = SESSION_LIVE;
    fork->blocks = session->blocks;
    fork->last_used = clock_now();
    journal_copy(&fork->journal, &session->journal);
}

static void reply_with_result(struct session *session, cellkeep_event *done)
{
    AUTO(cellkeep_result) *result = cellkeep_event_take_result(done);
    AUTO_FREE char *json = cellkeep_result_to_json(result);
    const char *text = json ? json : "";
    session->blocks++;
    if (session->served)
        peer_send(&session->served->peer, "done", NULL, text, strlen(text));
    journal_add_block(&session->journal, &session->request, text);
}

static void reply(struct session *session, cellkeep_event *done)
{
    const struct frame *request = &session->request;
    if (text_equals(request->type, "execute")) {
        reply_with_result(session, done);
    } else if (text_equals(request->type, "query")) {
        size_t size;
        const char *answer = cellkeep_event_text(done, &size);
        caller_reply(session->served, json_read(answer, size, NULL));
        if (frame_integer(request, "query") == CELLKEEP_QUERY_ROLLBACK) {
            AUTO_FREE char *remark = text_format(
                "The session was rolled back to this checkpoint:\n\n    %s", request->body);
            journal_add_remark(&session->journal, remark);
        }
    } else if (session->fork) {
        const struct session *fork = session->fork;
        finish_fork(session, cellkeep_event_take_executor(done));
        json_t *status = session_status(fork);
        size_t size;
        const char *answer = cellkeep_event_text(done, &size);
        json_auto_t *details = json_read(answer, size, NULL);
        json_object_set(status, "not_restored", json_object_get(details, "not_restored"));
        caller_reply(session->served, status);
    } else {
        if (text_equals(request->type, "restart"))
            journal_add_remark(&session->journal, "The kernel was restarted here.");
        if (session->phase == SESSION_STARTING) {
            session->phase = SESSION_LIVE;
            session->holder = NULL;
        }
        frame_free(&session->request);
        caller_reply(session->served, session_status(session));
    }
}

/* With `error`, there need be no `done`. */
static void finish_request(struct session *session, cellkeep_event *done,
                           const cellkeep_error *error)
{
    session->last_used = clock_now();
    if (error) {
        if (session->fork)
            finish_fork(session, NULL);
        /* Before the reply, so that the caller finds the name free. */
        if (session->phase == SESSION_STARTING)
            session_stop(session);
        caller_fail(session->served, error);
    } else {
        reply(session, done);
    }
    frame_free(&session->request);
    session->served = NULL;
}

static void take_turn(struct session *session, struct caller *caller)
{
    session->request = caller->waiting;
    caller->waiting = (struct frame){0};
    session->last_used = clock_now();
    if (text_equals(session->request.type, "join")) {
        session->holder = frame_flag(&session->request, "hold") ? caller : NULL;
        frame_free(&session->request);
        caller_reply(caller, session_status(session));
        return;
    }
    session->served = caller;
    AUTO(cellkeep_error) *error = NULL;
    if (begin_request(session, &error))
        finish_request(session, NULL, error);
}

int64_t session_advance(struct session *session)
{
    while (session->executor && session->phase < SESSION_STOPPING && !session->request.type) {
        size_t count = 0;
        struct caller *caller = next_in_line(session, &count);
        if (caller) {
            take_turn(session, caller);
            continue;
        }
        if (session->phase == SESSION_STARTING || session->idle_timeout == 0)
            break;
        int64_t end = session->last_used + (int64_t)(session->idle_timeout * SECOND);
        if (clock_now() < end)
            return end;
        session_stop(session);
    }
    return NEVER;
}

static void relay(struct session *session, cellkeep_event *event)
{
    cellkeep_event_type type = cellkeep_event_get_type(event);
    bool is_input = type == CELLKEEP_EVENT_INPUT;
    if (session->served && (type == CELLKEEP_EVENT_PROGRESS ||
                            frame_flag(&session->request, is_input ? "input" : "events")))
        caller_relay(session->served, event);
    else if (is_input)
        cellkeep_executor_send_input(session->executor, NULL, NULL);
}

void session_dispatch(struct session *session)
{
    cellkeep_executor_dispatch(session->executor);
    for (cellkeep_event *event; (event = cellkeep_executor_next_event(session->executor));) {
        if (cellkeep_event_get_type(event) != CELLKEEP_EVENT_DONE)
            relay(session, event);
        else if (session->request.type)
            finish_request(session, event, cellkeep_event_error(event));
        else
            session->phase = SESSION_ENDED;
        cellkeep_event_free(event);
    }
}
