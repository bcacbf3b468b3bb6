#include "cli/verbs/jupyter/bridge.h"

#include "cli/signals.h"
#include "servers/socket/address.h"
#include "support/clock.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"
#include "support/waiting.h"

#include <signal.h>
#include <zmq.h>

#define TIME_TO_GIVE_STATUS (5 * SECOND)
#define LOOK_FOR_PARENT SECOND

static void send_frame(struct bridge *bridge, const char *type, json_t *header, const char *body,
                       size_t size)
{
    header = header ? header : json_object();
    json_object_update_new(header, json_pack("{si sb}", "protocol", SESSION_PROTOCOL, "person", 1));
    peer_queue(&bridge->session, type, header, body, size);
    bridge->session.ended |= bridge->session.broken;
    outbox_send_all(&bridge->session.out, bridge->session.fd, -1);
}

static void disconnect(struct bridge *bridge)
{
    if (bridge->is_connected)
        peer_close(&bridge->session);
    bridge->is_connected = bridge->has_asked_for_widgets = bridge->has_widgets = false;
    bridge->news_at = NEVER;
}

cellkeep_status bridge_connect(struct bridge *bridge, cellkeep_error **error)
{
    int fd = -1;
    if (bridge->is_connected)
        return CELLKEEP_OK;
    TRY(address_connect(bridge->name, &fd, error));
    peer_init(&bridge->session, fd, -1);
    bridge->is_connected = true;
    send_frame(bridge, "status", NULL, NULL, 0);
    AUTO_FRAME reply = {0};
    for (int64_t deadline = clock_now() + TIME_TO_GIVE_STATUS; !peer_take(&bridge->session, &reply);
         peer_fill(&bridge->session)) {
        if (bridge->session.ended || clock_now() >= deadline) {
            disconnect(bridge);
            return fail(error, CELLKEEP_BUSY, "the session '%s' does not answer", bridge->name);
        }
        poll_until(&(struct pollfd){fd, POLLIN}, 1, deadline);
    }
    json_decref(bridge->status);
    bridge->status = json_read(reply.body, reply.size, NULL);
    return CELLKEEP_OK;
}

void bridge_ask(struct bridge *bridge, const char *type, json_t *header, const char *body,
                size_t size)
{
    AUTO(cellkeep_error) *error = NULL;
    if (bridge_connect(bridge, &error) == CELLKEEP_OK) {
        bridge->is_waiting = true;
        send_frame(bridge, type, header, body, size);
    } else {
        json_decref(header);
        requests_finish(bridge, NULL, cellkeep_error_message(error));
    }
}

static void read_session(struct bridge *bridge)
{
    peer_fill(&bridge->session);
    for (struct socket_frame frame = {0}; peer_take(&bridge->session, &frame); frame_free(&frame)) {
        if (text_equals(frame.type, "event")) {
            requests_see_event(bridge, &frame);
        } else if (text_equals(frame.type, "error")) {
            requests_finish(bridge, NULL, frame.body);
        } else if (text_equals(frame.type, "done")) {
            json_auto_t *answer = json_read(frame.body, frame.size, NULL);
            requests_finish(bridge, answer, answer ? NULL : "its answer could not be read");
        }
    }
    if (!bridge->session.ended)
        return;
    if (bridge->is_waiting)
        requests_finish(bridge, NULL, "the session is gone: it was stopped or killed");
    disconnect(bridge);
}

/* It reaches only this client's own requests, never the agent's block. */
static void interrupt(struct bridge *bridge)
{
    if (bridge->is_waiting && bridge->current) {
        send_frame(bridge, "cancel", NULL, NULL, 0);
    } else if (text_equals(jupyter_type_of(bridge->next), "execute_request")) {
        json_auto_t *request = TAKE(bridge->next);
        requests_abort(bridge, request);
        bridge->is_aborting = true;
    }
}

/* False once the client has asked for the end. */
static bool read_control(struct bridge *bridge)
{
    for (;;) {
        json_auto_t *request = jupyter_receive(&bridge->sockets, JUPYTER_CONTROL);
        if (!request)
            return true;
        if (text_equals(jupyter_type_of(request), "interrupt_request"))
            interrupt(bridge);
        requests_answer_here(bridge, JUPYTER_CONTROL, request);
        if (text_equals(jupyter_type_of(request), "shutdown_request"))
            return false;
    }
}

static void read_input(struct bridge *bridge)
{
    for (json_t *reply; (reply = jupyter_receive(&bridge->sockets, JUPYTER_STDIN));
         json_decref(reply)) {
        const char *line = json_text_or(json_object_get(reply, "content"), "value", "");
        if (bridge->is_waiting)
            send_frame(bridge, "input", json_pack("{sb}", "eof", text_equals(line, "\x04")), line,
                       strlen(line));
    }
}

/* A question for news waits for a save to end, which the request itself need not. */
static void put_next(struct bridge *bridge, json_t *request)
{
    bridge->next = request;
    if (!bridge->current && bridge->has_widgets)
        send_frame(bridge, "cancel", NULL, NULL, 0);
}

static void read_shell(struct bridge *bridge)
{
    while (!bridge->next || !bridge->is_waiting) {
        json_auto_t *request =
            bridge->next ? TAKE(bridge->next) : jupyter_receive(&bridge->sockets, JUPYTER_SHELL);
        if (!request) {
            bridge->is_aborting = false;
            return;
        }
        if (bridge->is_aborting && text_equals(jupyter_type_of(request), "execute_request"))
            requests_abort(bridge, request);
        else if (requests_answer_here(bridge, JUPYTER_SHELL, request))
            continue;
        else if (bridge->is_waiting)
            put_next(bridge, TAKE(request));
        else
            requests_begin(bridge, TAKE(request));
    }
}

static void await_anything(struct bridge *bridge)
{
    void **channels = bridge->sockets.channels;
    zmq_pollitem_t sources[] = {
        {channels[JUPYTER_SHELL], 0, bridge->next ? 0 : ZMQ_POLLIN},
        {channels[JUPYTER_CONTROL], 0, ZMQ_POLLIN},
        {channels[JUPYTER_STDIN], 0, ZMQ_POLLIN},
        {channels[JUPYTER_HEARTBEAT], 0, ZMQ_POLLIN},
        {NULL, signals_fd(), ZMQ_POLLIN},
        {NULL, bridge->is_connected ? bridge->session.fd : -1, ZMQ_POLLIN},
    };
    int64_t left = bridge->is_waiting || bridge->news_at == NEVER ? LOOK_FOR_PARENT
                                                                  : bridge->news_at - clock_now();
    zmq_poll(sources, COUNT(sources), left > 0 ? left / MILLISECOND + 1 : 0);
}

cellkeep_status bridge_serve(const char *name, const char *connection_file, cellkeep_error **error)
{
    struct bridge bridge = {.name = name, .news_at = NEVER};
    cellkeep_status status = jupyter_open(&bridge.sockets, connection_file, error);
    signals_catch();
    signals_be_patient();
    for (pid_t parent = getppid(); status == CELLKEEP_OK && getppid() == parent;) {
        if (signals_stopping() == SIGINT)
            interrupt(&bridge);
        signals_forgive_interrupt();
        jupyter_echo_heartbeats(&bridge.sockets);
        if (signals_stopping() || !read_control(&bridge))
            break;
        if (bridge.is_connected)
            read_session(&bridge);
        read_input(&bridge);
        read_shell(&bridge);
        if (!bridge.is_waiting && clock_now() >= bridge.news_at)
            requests_begin(&bridge, NULL);
        await_anything(&bridge);
    }
    disconnect(&bridge);
    json_decref(bridge.status);
    json_decref(bridge.current);
    json_decref(bridge.next);
    jupyter_close(&bridge.sockets);
    return status;
}
