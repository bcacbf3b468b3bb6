#include "executors/core/injected_call.h"

#include "executors/places/listening.h"
#include "executors/runners/kernel/injection.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* As in kernel/injected/_cellkeep_call. */
#define SIZE_DIGITS 16
/* With the usual room, the two ends of a large transfer would take turns. */
#define SEND_ROOM (2 * MIB)

struct injected_call {
    struct loop *loop;
    /* Until the kernel has connected. */
    struct place_listener *listener;
    int socket;
    /* What has yet to be sent of the call's size and JSON, which come first on the socket. */
    struct buffer order;
};

cellkeep_status injected_call_check(const cellkeep_executor *executor, const char *what,
                                    cellkeep_error **error)
{
    const struct runner *runner = executor->runner;
    if (!runner->ops->state || (executor->started && !text_equals(runner->language, "python")))
        return fail(error, CELLKEEP_UNSUPPORTED, "%s need a Python kernel", what);
    return CELLKEEP_OK;
}

static bool write_order(struct buffer *out, const char *module, const char *function,
                        json_t *arguments)
{
    AUTO_FREE char *package = strndup(module, strcspn(module, "."));
    json_auto_t *order = json_pack("{s{} ss ss sO}", "sources", "module", module, "function",
                                   function, "arguments", arguments);
    if (!package || !order)
        return false;
    injection_collect(json_object_get(order, "sources"), package);
    AUTO_FREE char *text = json_to_text(order);
    return text && buffer_printf(out, "%0*zu%s", SIZE_DIGITS, strlen(text), text);
}

/* The bundled kernel names its processes only as it echoes code, which it does not when silent. */
static json_t *make_request(const struct place_listener *listener, bool is_bundled)
{
    AUTO_FREE char *path = place_listener_path(listener);
    AUTO_BUFFER code = BUFFER(MIB);
    if (path)
        injection_add_call(&code, "_cellkeep_call", "serve", &(struct iovec){path, strlen(path)},
                           1);
    if (!path || code.failed)
        return NULL;
    return json_pack("{ss sb sb s{} sb sb}", "code", code.data, "silent", !is_bundled,
                     "store_history", false, "user_expressions", "allow_stdin", false,
                     "stop_on_error", false);
}

/* NULL if it fails. */
static struct injected_call *listen_anew(cellkeep_executor *executor)
{
    injected_call_free(TAKE(executor->operation.injected));
    struct injected_call *injected = executor->operation.injected = malloc(sizeof *injected);
    if (injected)
        *injected =
            (struct injected_call){&executor->loop, place_listen(executor->place), -1, BUFFER(GIB)};
    return injected && injected->listener ? injected : NULL;
}

/* With no `content`, the call fails when it is awaited. */
static void send_request(cellkeep_executor *executor, const char *type, json_t *content,
                         double timeout)
{
    if (!content) {
        injected_call_free(TAKE(executor->operation.injected));
        return;
    }
    operation_hand_over(executor, executor->runner, timeout);
    executor->runner->ops->state->request(executor->runner, type, content);
}

void injected_call_begin(cellkeep_executor *executor, const char *module, const char *function,
                         json_t *arguments, double timeout)
{
    json_auto_t *own_arguments = arguments;
    struct injected_call *injected = listen_anew(executor);
    json_t *content = injected && write_order(&injected->order, module, function, own_arguments)
                          ? make_request(injected->listener, executor_has_checkpoints(executor))
                          : NULL;
    send_request(executor, "execute_request", content, timeout);
}

void injected_call_begin_request(cellkeep_executor *executor, const char *type, json_t *content,
                                 double timeout)
{
    struct injected_call *injected = listen_anew(executor);
    AUTO_FREE char *path = injected ? place_listener_path(injected->listener) : NULL;
    if (json_object_set_new(content, "socket", json_string(path)) < 0)
        json_decref(TAKE(content));
    send_request(executor, type, content, timeout);
}

static void send_order(struct injected_call *injected)
{
    if (injected->listener && (injected->socket = place_listener_accept(injected->listener)) >= 0) {
        place_listener_free(TAKE(injected->listener));
        setsockopt(injected->socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_ROOM}, sizeof(int));
    }
    if (injected->socket < 0 || !injected->order.size)
        return;
    ssize_t sent = send(injected->socket, injected->order.data, injected->order.size, MSG_NOSIGNAL);
    /* After a failure the kernel's answer will tell what happened. */
    if (sent >= 0 || errno != EAGAIN)
        buffer_drop_front(&injected->order, sent >= 0 ? (size_t)sent : injected->order.size);
    loop_watch(injected->loop, injected->socket, injected->order.size ? EPOLLOUT : 0);
}

static const json_t *find_outcome(const json_t *reply)
{
    size_t index;
    json_t *payload;
    json_array_foreach(json_object_get(reply, "payload"), index, payload)
        if (text_equals(json_text_or(payload, "source", NULL), "cellkeep"))
            return payload;
    return NULL;
}

enum readiness injected_call_await(cellkeep_executor *executor, bool now, json_t **answer)
{
    struct operation *operation = &executor->operation;
    struct runner *runner = executor->runner;
    cellkeep_error **error = &operation->done->error;
    if (!operation->injected) {
        fail(error, CELLKEEP_UNAVAILABLE, "there is no memory or descriptor left for the request");
        return FAILED;
    }
    send_order(operation->injected);
    if (!operation_await_runner(executor, now))
        return NOT_YET;

    bool cut_short = operation->ladder.verdict != CELLKEEP_OUTCOME_OK ||
                     runner->ending.outcome == CELLKEEP_OUTCOME_DIED;
    if (cut_short)
        runner_signal(runner, STOP_SWEEP);
    else
        place_renew_mark(executor->place);
    executor->replacing = !now && runner->phase != RUNNER_IDLE;
    const json_t *reply = runner->ops->state->answer(runner), *outcome = find_outcome(reply);
    json_t *returned = json_object_get(outcome, "answer");
    /* What was carried out stays so, even if a cancel came just too late. */
    if (json_is_object(returned) && !json_object_get(returned, "error")) {
        if (answer)
            *answer = json_incref(returned);
        return READY;
    }
    if (cut_short || !reply)
        request_explain_silence(executor);
    else if (returned)
        fail(error, CELLKEEP_INVALID, "%s", json_text_or(returned, "error", "it was refused"));
    else
        fail(error, CELLKEEP_UNAVAILABLE, "the request failed in the kernel: %s",
             json_text_or(outcome, "failure", json_text_or(reply, "evalue", "it gave no answer")));
    return FAILED;
}

int injected_call_take_socket(cellkeep_executor *executor)
{
    struct injected_call *injected = executor->operation.injected;
    return injected && !injected->order.size ? take_descriptor(&injected->socket) : -1;
}

void injected_call_free(struct injected_call *injected)
{
    if (!injected)
        return;
    if (injected->socket >= 0)
        loop_watch(injected->loop, injected->socket, 0);
    close_descriptor(&injected->socket);
    place_listener_free(injected->listener);
    buffer_free(&injected->order);
    free(injected);
}
