#include "executors/tools/tool_calls.h"

#include "executors/model/options.h"
#include "executors/runners/kernel/injection.h"
#include "support/json.h"
#include "support/lock.h"
#include "support/text.h"

#include <sys/epoll.h>

/* A kernel's process keeps to half of this by itself. */
#define MAX_CALLS 128
/* JSON is parsed in one go, and takes many times its size. */
#define MAX_JSON_SIZE (16 * MIB)
#define MAX_ROUND_TIME (2 * MILLISECOND)

enum call_step {
    READING_HEAD,
    AWAITING_ROOM,
    READING_VALUE,
    AWAITING_ANSWER,
    ANSWERING,
    AWAITING_HANG_UP,
    OVER,
};

struct tool_call {
    struct tool_call *next;
    struct tool_socket socket;
    enum call_step step;
    uint32_t watched;
    /* Its share of what all calls hold. */
    size_t held;
    size_t id;
    size_t number_in_log;
    int64_t began_at;
    /* Only while the caller may pass it on. */
    json_t *arguments;
    bool is_passed_on;
};

struct tool_answer {
    struct tool_answer *next;
    size_t id;
    enum tool_outcome outcome;
    struct buffer frame;
};

void tool_calls_init(struct tool_calls *calls, struct loop *loop, struct events *events,
                     const cellkeep_options *options)
{
    *calls = (struct tool_calls){
        .loop = loop, .events = events, .options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static size_t size_limit(const struct tool_calls *calls)
{
    double limit = cellkeep_options_number(calls->options, CELLKEEP_OPTION_MAX_TOOL_ARGUMENTS);
    return limit > 0 ? (size_t)limit : SIZE_MAX / 4;
}

static void move_to(struct tool_calls *calls, struct tool_call *call, enum call_step step)
{
    static const uint32_t wanted[OVER + 1] = {[READING_HEAD] = EPOLLIN,
                                              [READING_VALUE] = EPOLLIN,
                                              [AWAITING_ANSWER] = EPOLLIN,
                                              [ANSWERING] = EPOLLOUT};
    call->step = step;
    if (wanted[step] != call->watched && !loop_watch(calls->loop, call->socket.fd, wanted[step]))
        call->step = OVER;
    call->watched = wanted[step];
    if (step > AWAITING_ANSWER && call->held) {
        calls->held -= call->held;
        call->held = 0;
        loop_again(calls->loop);
    }
}

static void begin_answer(struct tool_calls *calls, struct tool_call *call, struct buffer frame)
{
    call->socket.answer = frame;
    bool is_under_way = tool_socket_send_answer(&call->socket) == TOOL_UNDER_WAY;
    move_to(calls, call, is_under_way ? ANSWERING : OVER);
}

/* For a call that the caller is never told of. */
static void reject(struct tool_calls *calls, struct tool_call *call, const char *exception,
                   const char *message)
{
    begin_answer(calls, call, tool_frame(exception, message, strlen(message)));
}

static void log_end(struct tool_calls *calls, const struct tool_call *call,
                    enum tool_outcome outcome)
{
    tool_log_end(&calls->log, call->number_in_log, call->socket.head.name, outcome,
                 clock_now() - call->began_at);
}

static cellkeep_event *add_event(struct tool_calls *calls, const struct tool_call *call,
                                 cellkeep_event_type type)
{
    const char *name = call->socket.head.name;
    struct events *events = call->is_passed_on ? &calls->server_events : calls->events;
    cellkeep_event *event = events_add(events, type, name, strlen(name));
    if (event)
        event->call_id = call->id;
    return event;
}

static void drop(struct tool_calls *calls, struct tool_call *call, enum call_step next)
{
    log_end(calls, call, TOOL_UNANSWERED);
    add_event(calls, call, CELLKEEP_EVENT_TOOL_DROPPED);
    move_to(calls, call, next);
}

/* A call with no name asks for the tools, and for the code that makes functions of them. */
static void supply_tools(struct tool_calls *calls, struct tool_call *call)
{
    AUTO_BUFFER code = BUFFER(MIB);
    injection_add_offer(&code, "_cellkeep_values");
    injection_add_offer(&code, "_cellkeep_tools");
    json_auto_t *supply =
        json_pack("{ss sO sI}", "code", buffer_text(&code), "tools", options_tools(calls->options),
                  "limit", (json_int_t)size_limit(calls));
    AUTO_FREE char *text = json_to_text(supply);
    if (text)
        begin_answer(calls, call, tool_frame("", text, strlen(text)));
    else
        move_to(calls, call, OVER);
}

static void take_head(struct tool_calls *calls, struct tool_call *call)
{
    if (call->socket.head.size > size_limit(calls))
        reject(calls, call, "ValueError", "the arguments are over --max-tool-arguments");
    else if (!*call->socket.head.name)
        supply_tools(calls, call);
    else
        call->step = AWAITING_ROOM;
}

static void take_room(struct tool_calls *calls, struct tool_call *call)
{
    bool fits = calls->held + call->socket.head.size <= size_limit(calls);
    call->held = fits ? call->socket.head.size : 0;
    calls->held += call->held;
    move_to(calls, call, fits ? READING_VALUE : AWAITING_ROOM);
}

static void announce(struct tool_calls *calls, struct tool_call *call, json_t *arguments)
{
    struct tool_socket *socket = &call->socket;
    call->id = ++calls->last_id;
    bool is_for_server = json_object_get(calls->server_routes, socket->head.name);
    if (is_for_server && options_hold_server_calls(calls->options))
        call->arguments = json_incref(arguments);
    else
        call->is_passed_on = is_for_server;
    cellkeep_event *event = add_event(calls, call, CELLKEEP_EVENT_TOOL_CALL);
    if (!event) {
        move_to(calls, call, OVER);
        return;
    }
    call->began_at = clock_now();
    call->number_in_log = tool_log_begin(&calls->log, socket->head.name, socket->value);
    event->detail = json_incref(arguments);
    event->value = TAKE(socket->value);
    event->value_size = socket->head.size;
    move_to(calls, call, AWAITING_ANSWER);
}

static void take_value(struct tool_calls *calls, struct tool_call *call)
{
    const struct tool_socket *socket = &call->socket;
    size_t json_size = strlen(socket->value);
    if (!calls->is_open) {
        move_to(calls, call, AWAITING_HANG_UP);
    } else if (!json_object_get(options_tools(calls->options), socket->head.name)) {
        reject(calls, call, "NameError", "this tool is not offered now");
    } else if (json_size > MAX_JSON_SIZE) {
        reject(calls, call, "ValueError",
               "the arguments are over 16 MiB as JSON; pass that much as bytes, an array or a "
               "table");
    } else {
        json_auto_t *arguments = json_read(socket->value, json_size, NULL);
        if (json_is_object(arguments))
            announce(calls, call, arguments);
        else
            reject(calls, call, "ValueError", "the arguments are not an object in JSON");
    }
}

/* True once the step is done. */
static bool follow(struct tool_calls *calls, struct tool_call *call, enum tool_progress progress)
{
    if (progress == TOOL_BROKEN)
        move_to(calls, call, OVER);
    return progress == TOOL_WHOLE;
}

static void advance_call(struct tool_calls *calls, struct tool_call *call)
{
    struct tool_socket *socket = &call->socket;
    bool is_ready = loop_take_ready(calls->loop, socket->fd);
    if (call->step == READING_HEAD && is_ready &&
        follow(calls, call, tool_socket_read_head(socket)))
        take_head(calls, call);
    if (call->step == AWAITING_ROOM) {
        take_room(calls, call);
        is_ready = true;
    }
    if (!is_ready)
        return;
    if (call->step == READING_VALUE) {
        if (follow(calls, call, tool_socket_read_value(socket)))
            take_value(calls, call);
    } else if (call->step == AWAITING_ANSWER) {
        /* Code has nothing more to say, so it has hung up. */
        drop(calls, call, OVER);
    } else if (call->step == ANSWERING && follow(calls, call, tool_socket_send_answer(socket))) {
        move_to(calls, call, OVER);
    }
}

static void remove_ended(struct tool_calls *calls)
{
    bool hangs_up = calls->first && !calls->is_open && loop_due(calls->loop, calls->hang_up_at);
    for (struct tool_call **link = &calls->first, *call; (call = *link);) {
        if (call->step != OVER && !hangs_up) {
            link = &call->next;
            continue;
        }
        calls->has_hung_up |= call->step != OVER;
        move_to(calls, call, OVER);
        tool_socket_close(&call->socket);
        *link = call->next;
        calls->count--;
        json_decref(call->arguments);
        free(call);
    }
}

static struct tool_answer *take_answers(struct tool_calls *calls)
{
    LOCK_SCOPE(&calls->lock);
    return TAKE(calls->answers);
}

/* The servers refuse a call that has no arguments here, as one to the caller's own tool has not. */
static void pass_on(struct tool_calls *calls, struct tool_call *call)
{
    if (call->is_passed_on)
        return;
    call->is_passed_on = true;
    cellkeep_event *event = add_event(calls, call, CELLKEEP_EVENT_TOOL_CALL);
    if (event)
        event->detail = TAKE(call->arguments);
}

static void deliver_answers(struct tool_calls *calls)
{
    for (struct tool_answer *rest = take_answers(calls); rest;) {
        AUTO_FREE struct tool_answer *answer = rest;
        rest = answer->next;
        struct tool_call *call = calls->first;
        while (call && (call->step != AWAITING_ANSWER || call->id != answer->id))
            call = call->next;
        if (call && answer->outcome == TOOL_UNANSWERED) {
            pass_on(calls, call);
        } else if (call) {
            log_end(calls, call, answer->outcome);
            begin_answer(calls, call, answer->frame);
        } else {
            buffer_free(&answer->frame);
        }
    }
}

void tool_calls_advance(struct tool_calls *calls)
{
    deliver_answers(calls);
    int64_t until = clock_now() + MAX_ROUND_TIME;
    for (struct tool_call *call = calls->first; call; call = call->next) {
        advance_call(calls, call);
        if (clock_now() > until) {
            loop_again(calls->loop);
            break;
        }
    }
    remove_ended(calls);
}

void tool_calls_admit(struct tool_calls *calls, int fd)
{
    struct tool_call *call = calloc(1, sizeof *call), **link = &calls->first;
    if (!call) {
        close(fd);
        return;
    }
    while (*link)
        link = &(*link)->next;
    *link = call;
    call->socket.fd = fd;
    if (++calls->count > MAX_CALLS) {
        reject(calls, call, "RuntimeError", "too many calls to tools are under way at once");
        move_to(calls, call, OVER);
        remove_ended(calls);
    } else {
        move_to(calls, call, READING_HEAD);
    }
}

void tool_calls_begin_block(struct tool_calls *calls)
{
    calls->is_open = true;
    calls->has_hung_up = false;
}

void tool_calls_cut_off(struct tool_calls *calls, int64_t delay)
{
    calls->is_open = false;
    calls->hang_up_at = clock_now() + delay;
    for (struct tool_call *call = calls->first; call; call = call->next)
        if (call->step == AWAITING_ANSWER)
            drop(calls, call, AWAITING_HANG_UP);
    remove_ended(calls);
}

void tool_calls_end_block(struct tool_calls *calls)
{
    tool_calls_cut_off(calls, 0);
    calls->has_hung_up = false;
}

cellkeep_status tool_calls_answer(struct tool_calls *calls, size_t id, enum tool_outcome outcome,
                                  struct buffer frame, cellkeep_error **error)
{
    struct tool_answer *answer = frame.failed ? NULL : malloc(sizeof *answer);
    if (!answer) {
        buffer_free(&frame);
        return fail_memory(error);
    }
    *answer = (struct tool_answer){.id = id, .outcome = outcome, .frame = frame};
    LOCK_SCOPE(&calls->lock);
    /* In order, so that of two answers to one call the first counts. */
    struct tool_answer **link = &calls->answers;
    while (*link)
        link = &(*link)->next;
    *link = answer;
    loop_ring(calls->loop);
    return CELLKEEP_OK;
}

void tool_calls_free(struct tool_calls *calls)
{
    tool_calls_end_block(calls);
    deliver_answers(calls);
    events_clear(&calls->server_events);
    tool_log_clear(&calls->log);
    pthread_mutex_destroy(&calls->lock);
}
