/* The requests on a sandbox's commands. */
#include "servers/e2b/process.h"
#include "servers/e2b/shell.h"

#include "support/base64.h"
#include "support/lock.h"
#include "support/text.h"

#include <sys/param.h>

/* Of base64 in one script; a multiple of 4. */
#define MAX_INPUT_PIECE (4 * MIB)

bool serve_command_start(struct request *request)
{
    if (json_is_object(json_object_get(request->body, "pty")))
        return request_refuse_feature(request, "a PTY");
    const char *header = exchange_header(request->exchange, "Connect-Timeout-Ms");
    double asked = header ? (double)strtol(header, NULL, 10) / 1000 : 0;
    double most = sessions_settings(request->all->owner->sessions)->background_timeout;
    return process_start(request, asked > 0 && (most == 0 || asked < most) ? asked : most);
}

static struct process *find_named(struct request *request)
{
    return process_find(request, json_object_get(request->body, "process"));
}

bool serve_command_connect(struct request *request)
{
    AUTO(process) *process = find_named(request);
    return process && process_follow(process, request);
}

static json_t *list_processes(struct sandbox *sandbox)
{
    json_t *list = json_array();
    LOCK_SCOPE(&sandbox->lock);
    for (const struct process *process = sandbox->processes; process; process = process->next)
        json_array_append_new(list, json_pack("{si sO ss*}", "pid", process->pid, "config",
                                              json_object_get(process->order, "process"), "tag",
                                              wire_text(process->order, "tag")));
    return list;
}

bool serve_command_list(struct request *request)
{
    return request_respond(request, MHD_HTTP_OK,
                           json_pack("{so}", "processes", list_processes(request->sandbox)));
}

static bool run_script(struct request *request, const struct buffer *script)
{
    AUTO(shell) *shell = shell_take(request->sandbox, request->client, request->refusal);
    return shell && shell_ask(shell, script, NULL, request->refusal);
}

bool serve_command_signal(struct request *request)
{
    const char *signal = wire_text(request->body, "signal");
    if (!signal || !text_among(signal, "SIGNAL_SIGKILL SIGNAL_SIGTERM"))
        return request_refuse(request, "the signal must be SIGKILL or SIGTERM");
    AUTO(process) *process = find_named(request);
    if (!process)
        return false;
    /* It leads a group of processes, and may have ended meanwhile. */
    AUTO_BUFFER script = BUFFER(KIB);
    buffer_printf(&script, "kill -s %s -- -%d || :", signal + strlen("SIGNAL_SIG"), process->pid);
    return run_script(request, &script) && request_respond(request, MHD_HTTP_OK, json_object());
}

/* Returns once the command has read all but a pipe's worth. */
static bool send_input(struct request *request, struct process *process, const json_t *input)
{
    if (json_object_get(input, "pty"))
        return request_refuse_feature(request, "a PTY");
    const char *encoded = json_text_or(input, "stdin", "");
    size_t left = strlen(encoded);
    int holder = process->stdin_holder;
    if (strspn(encoded, BASE64_DIGITS) != left)
        return request_refuse(request, "the input is not base64");
    if (!holder)
        return request_refuse(request, "the command's stdin is closed, or was never turned on");
    for (size_t size; (size = MIN(left, MAX_INPUT_PIECE)); encoded += size, left -= size) {
        AUTO_BUFFER script = BUFFER(CELLKEEP_MAX_CODE_SIZE);
        buffer_printf(&script, "printf %%s %.*s | base64 -d >/proc/%d/fd/1", (int)size, encoded,
                      holder);
        if (!run_script(request, &script))
            return false;
    }
    return true;
}

bool serve_command_input(struct request *request)
{
    AUTO(process) *process = find_named(request);
    return process && send_input(request, process, json_object_get(request->body, "input")) &&
           request_respond(request, MHD_HTTP_OK, json_object());
}

bool serve_command_input_stream(struct request *request)
{
    AUTO(process) *process =
        process_find(request, json_object_get(json_object_get(request->body, "start"), "process"));
    if (!process)
        return false;
    const char *data = request->exchange->body.data, *end = data + request->exchange->body.size;
    while (data < end) {
        json_auto_t *message = wire_take_envelope(&data, end);
        const json_t *input = json_object_get(json_object_get(message, "data"), "input");
        if (!message)
            return request_refuse(request, "the stream is malformed");
        if (input && !send_input(request, process, input))
            return false;
    }
    json_auto_t *empty = json_object();
    AUTO_BUFFER answer = BUFFER(KIB);
    wire_add_envelope(&answer, empty, false);
    wire_add_envelope(&answer, empty, true);
    return request_respond_stream(request, &answer);
}

bool serve_command_input_end(struct request *request)
{
    AUTO(process) *process = find_named(request);
    if (!process)
        return false;
    int holder = atomic_exchange(&process->stdin_holder, 0);
    AUTO_BUFFER script = BUFFER(KIB);
    buffer_printf(&script, "kill -KILL %d || :", holder);
    return (!holder || run_script(request, &script)) &&
           request_respond(request, MHD_HTTP_OK, json_object());
}
