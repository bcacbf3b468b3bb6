/* One connection to a session, as its server sees it. */
#include "servers/socket/server.h"

#include "support/handles.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

/* The executor cannot wait for a slow reader, or its deadlines would pass. */
#define MAX_BACKLOG (8 * MIB)
#define TIME_TO_READ_LAST_WORDS (10 * SECOND)

struct caller *caller_new(struct session *session, int fd)
{
    struct caller *caller = malloc(sizeof *caller);
    if (!caller)
        return close(fd), NULL;
    *caller = (struct caller){session->server->callers, session, peer_new(fd)};
    return session->server->callers = caller;
}

void caller_free(struct caller *caller)
{
    struct session *session = caller->session;
    if (session && session->served == caller) {
        session->served = NULL;
        session_cancel(session);
    }
    if (session && session->holder == caller) {
        session->holder = NULL;
        if (session->phase == SESSION_STARTING)
            session_stop(session);
    }
    frame_free(&caller->waiting);
    peer_close(&caller->peer);
    free(caller);
}

void caller_reply(struct caller *caller, json_t *value)
{
    AUTO_FREE char *text = json_to_text(value);
    json_decref(value);
    if (caller)
        peer_send(&caller->peer, "done", NULL, text, text ? strlen(text) : 0);
}

void caller_fail(struct caller *caller, const cellkeep_error *error)
{
    const char *message = cellkeep_error_message(error);
    if (caller)
        peer_send(&caller->peer, "error",
                  json_pack("{si}", "status", (int)cellkeep_error_status(error)), message,
                  strlen(message));
}

/* The body is the event's text, and then its JSON if it has any. */
static void send_event(struct caller *caller, cellkeep_event_type type, const char *text,
                       size_t size, const char *json)
{
    AUTO_BUFFER body = BUFFER(2 * GIB);
    if (buffer_append(&body, text, size) && buffer_append(&body, "", 1) &&
        buffer_add(&body, json ? json : ""))
        peer_send(&caller->peer, "event",
                  json_pack("{si sI}", "event", (int)type, "text_size", (json_int_t)size),
                  body.data, body.size);
}

void caller_relay(struct caller *caller, cellkeep_event *event)
{
    static const char gap[] =
        "[cellkeep: output is left out here; it came faster than it was read]";
    cellkeep_event_type type = cellkeep_event_get_type(event);
    bool is_vital =
        type == CELLKEEP_EVENT_INPUT || type == CELLKEEP_EVENT_ERROR || type == CELLKEEP_EVENT_NOTE;
    size_t size, backlog = peer_backlog(&caller->peer);
    const char *text = cellkeep_event_text(event, &size);
    if (!caller->is_behind && backlog > MAX_BACKLOG)
        send_event(caller, CELLKEEP_EVENT_NOTE, gap, strlen(gap), NULL);
    caller->is_behind = backlog > (caller->is_behind ? 0 : MAX_BACKLOG);
    if (!caller->is_behind || (is_vital && backlog < 8 * MAX_BACKLOG))
        send_event(caller, type, text, size, cellkeep_event_json(event));
}

void caller_dismiss(struct caller *caller)
{
    if (caller->awaits_stop)
        caller_reply(caller, json_pack("{sb}", "stopped", true));
    frame_free(&caller->waiting);
    caller->session = NULL;
    caller->is_exporting = false;
    caller->dismiss_at = clock_now() + TIME_TO_READ_LAST_WORDS;
}

static void cancel(struct caller *caller)
{
    if (caller->session->served == caller) {
        session_cancel(caller->session);
    } else if (caller->waiting.type) {
        AUTO(cellkeep_error) *error = NULL;
        fail(&error, CELLKEEP_CANCELLED, "cancelled while waiting for a turn");
        frame_free(&caller->waiting);
        caller_fail(caller, error);
    }
}

static void interrupt(struct caller *caller)
{
    struct session *session = caller->session;
    bool is_live = session->phase == SESSION_LIVE;
    caller_reply(caller, json_pack("{sb}", "interrupted", is_live && session_cancel(session)));
    /* A caller that is suspended, or stuck on its own output, would else hold the turn for good. */
    if (is_live)
        session->holder = NULL;
}

static void join_queue(struct caller *caller, struct frame *request)
{
    static const char notice[] = "the session is in use; waiting for a turn";
    struct session *session = caller->session;
    if (session->request.type || (session->holder && session->holder != caller))
        send_event(caller, CELLKEEP_EVENT_PROGRESS, notice, strlen(notice), NULL);
    frame_free(&caller->waiting);
    caller->waiting = *request;
    caller->ticket = ++session->server->tickets;
    *request = (struct frame){0};
}

static void handle(struct caller *caller, struct frame *request)
{
    struct session *session = caller->session;
    const char *type = request->type;
    if (text_equals(type, "status")) {
        caller_reply(caller, session_status(session));
    } else if (text_equals(type, "stop")) {
        caller->awaits_stop = true;
        session_stop(session);
    } else if (text_equals(type, "cancel")) {
        cancel(caller);
    } else if (text_equals(type, "input")) {
        if (session->served == caller)
            cellkeep_executor_send_input(session->executor,
                                         frame_flag(request, "eof") ? NULL : request->body, NULL);
    } else if (frame_integer(request, "protocol") != SESSION_PROTOCOL) {
        AUTO(cellkeep_error) *error = NULL;
        fail(&error, CELLKEEP_UNAVAILABLE,
             "the session was started by cellkeep %s; use that version, or stop the session",
             cellkeep_version());
        caller_fail(caller, error);
    } else if (text_equals(type, "interrupt")) {
        interrupt(caller);
    } else if (text_equals(type, "can_run")) {
        caller_reply(caller,
                     json_boolean(session->executor &&
                                  cellkeep_executor_can_run(session->executor, request->body)));
    } else if (text_equals(type, "export")) {
        caller->is_exporting = true;
        caller->export_offset = 0;
        caller->export_end = session->journal.size;
    } else {
        join_queue(caller, request);
    }
}

static void continue_export(struct caller *caller)
{
    struct session *session = caller->session;
    session->last_used = clock_now();
    if (caller->export_offset == caller->export_end) {
        caller->is_exporting = false;
        caller_reply(caller, json_pack("{sb}", "complete", !session->journal.incomplete));
    } else if (!journal_read(&session->journal, &caller->export_offset, caller->export_end,
                             &caller->peer.out)) {
        caller->peer.broken = true;
    }
}

void caller_serve(struct caller *caller)
{
    peer_fill(&caller->peer);
    for (struct frame request = {0}; peer_take(&caller->peer, &request); frame_free(&request))
        if (caller->session && !caller->is_exporting)
            handle(caller, &request);
    if (caller->is_exporting && !peer_backlog(&caller->peer))
        continue_export(caller);
    peer_flush(&caller->peer);
}
