#include "servers/e2b/process.h"

#include "servers/e2b/files.h"
#include "support/base64.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"
#include "support/thread.h"

/* The first line of a script's output has two pids. */
#define MAX_FIRST_LINE_SIZE KIB

struct follower {
    struct request *request;
    struct process *process;
    struct follower *next;
};

/* What its thread has. */
struct launch {
    struct process *process;
    struct buffer script, first_line;
    double timeout;
};

void process_unref(struct process *process)
{
    if (!process || --process->references)
        return;
    json_decref(process->order);
    sandbox_unref(process->sandbox);
    pthread_mutex_destroy(&process->lock);
    free(process);
}

static struct process *process_ref(struct process *process)
{
    process->references++;
    return process;
}

struct process *process_find(struct request *request, const json_t *selector)
{
    json_int_t pid = json_integer_value(json_object_get(selector, "pid"));
    LOCK_SCOPE(&request->sandbox->lock);
    for (struct process *process = request->sandbox->processes; process; process = process->next)
        if (process->pid == pid ||
            text_equals(wire_text(process->order, "tag"), wire_text(selector, "tag")))
            return process_ref(process);
    refuse(request->refusal, MHD_HTTP_NOT_FOUND, "process", "process with pid %lld not found", pid);
    return NULL;
}

/* ---- Its followers ---- */

/* Takes over the event. */
static void add_event(struct buffer *out, const char *kind, json_t *event)
{
    json_auto_t *message = json_pack("{s{so}}", "event", kind, event);
    wire_add_envelope(out, message, false);
}

static bool have_room(struct process *process)
{
    LOCK_SCOPE(&process->lock);
    for (struct follower *each = process->followers; each; each = each->next)
        if (!feed_await_room(each->request->feed))
            return false;
    return true;
}

/* As through a pipe, a client that does not read holds the command up. */
static void tell(struct process *process, const char *kind, json_t *event)
{
    AUTO_BUFFER piece = BUFFER(GIB);
    add_event(&piece, kind, event);
    while (!have_room(process) && !process->sandbox->is_going_down)
        usleep(1000); /* Lets others have the lock. */
    LOCK_SCOPE(&process->lock);
    for (struct follower *each = process->followers; each; each = each->next)
        feed_write(each->request->feed, &piece);
}

static void unfollow(struct request *request)
{
    AUTO_FREE struct follower *follower = request->data;
    AUTO(process) *process = follower->process;
    LOCK_SCOPE(&process->lock);
    struct follower **at = &process->followers;
    while (*at != follower)
        at = &(*at)->next;
    *at = follower->next;
    if (!request->outcome)
        request->outcome = "cancelled";
}

static bool add_follower(struct process *process, struct request *request)
{
    AUTO_BUFFER pulse = BUFFER(KIB), start = BUFFER(KIB);
    add_event(&pulse, "keepalive", json_object());
    add_event(&start, "start", json_pack("{si}", "pid", process->pid));
    AUTO_FREE struct follower *follower = malloc(sizeof *follower);
    if (!follower || !(request->feed = feed_new(request->exchange, &pulse)))
        return refuse_for_memory(request->refusal);
    LOCK_SCOPE(&process->lock);
    if (process->has_ended)
        return refuse(request->refusal, MHD_HTTP_NOT_FOUND, "process", "the process has ended");
    if (process->pid)
        feed_write(request->feed, &start);
    *follower = (struct follower){request, process_ref(process), process->followers};
    request->data = process->followers = TAKE(follower);
    request->end = unfollow;
    return true;
}

bool process_follow(struct process *process, struct request *request)
{
    return add_follower(process, request) && feed_respond(request->feed, STREAM_TYPE);
}

/* ---- Its thread ---- */

static void set_listed(struct process *process, bool is_listed)
{
    LOCK_SCOPE(&process->sandbox->lock);
    struct process **at = &process->sandbox->processes;
    while (*at && *at != process)
        at = &(*at)->next;
    *at = is_listed ? process : *at ? TAKE(process->next) : NULL;
}

/* Returns how much of the text belongs to that line. */
static size_t read_first_line(struct launch *launch, const char *text, size_t size)
{
    struct process *process = launch->process;
    const char *newline = memchr(text, '\n', size);
    size_t taken = newline ? (size_t)(newline + 1 - text) : size;
    buffer_append(&launch->first_line, text, taken);
    const char *line = buffer_text(&launch->first_line);
    if (!newline || !(process->pid = wire_take_pid(&line)))
        return size;
    process->stdin_holder = wire_take_pid(&line);
    set_listed(process, true);
    tell(process, "start", json_pack("{si}", "pid", process->pid));
    return taken;
}

static void see(cellkeep_event *event, void *data)
{
    struct launch *launch = data;
    cellkeep_event_type type = cellkeep_event_get_type(event);
    size_t size;
    const char *text = cellkeep_event_text(event, &size);
    if (type == CELLKEEP_EVENT_STDOUT && !launch->process->pid) {
        size_t taken = read_first_line(launch, text, size);
        text += taken;
        size -= taken;
    }
    if (!size || !launch->process->pid ||
        (type != CELLKEEP_EVENT_STDOUT && type != CELLKEEP_EVENT_STDERR))
        return;
    tell(launch->process, "data",
         json_pack("{so}", type == CELLKEEP_EVENT_STDOUT ? "stdout" : "stderr",
                   base64_encode(text, size)));
}

/* As Go words it, with -1 for a signal. */
static json_t *describe_end(const cellkeep_result *result)
{
    bool has_exited = cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_DIED;
    int code = cellkeep_result_exit_code(result);
    json_auto_t *status = has_exited ? json_sprintf("exit status %d", code)
                                     : json_sprintf("signal: %d", code > 128 ? code - 128 : code);
    return json_pack("{si sb sO sO*}", "exitCode", has_exited ? code : -1, "exited", has_exited,
                     "status", status, "error", code ? status : NULL);
}

/* `result` is NULL after a failure. */
static void conclude(struct launch *launch, const cellkeep_result *result, struct refusal *failure)
{
    struct process *process = launch->process;
    AUTO_BUFFER piece = BUFFER(MIB);
    if (result && cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_TIMEOUT)
        refuse(failure, MHD_HTTP_GATEWAY_TIMEOUT, "call", "the command was ended after %g s",
               launch->timeout);
    else if (result && !process->pid)
        refuse(failure, MHD_HTTP_BAD_REQUEST, "call", "the command cannot start: %.900s",
               cellkeep_result_output(result, NULL));
    else if (result)
        add_event(&piece, "end", describe_end(result));
    json_auto_t *end =
        json_pack("{so*}", "error",
                  failure->status ? connect_error(failure->status, failure->message) : NULL);
    wire_add_envelope(&piece, end, true);
    LOCK_SCOPE(&process->lock);
    process->has_ended = true;
    for (struct follower *each = process->followers; each; each = each->next) {
        each->request->outcome =
            failure->status || cellkeep_result_exit_code(result) ? "error" : "ok";
        feed_write(each->request->feed, &piece);
        feed_end(each->request->feed, true);
    }
}

static cellkeep_result *run(struct launch *launch, struct refusal *failure)
{
    struct process *process = launch->process;
    AUTO(shell) *shell = shell_take(process->sandbox, -1, failure);
    if (!shell)
        return NULL;
    shell->handler = see;
    shell->data = launch;
    cellkeep_result *result = shell_run(shell, &launch->script, launch->timeout, failure);
    set_listed(process, false);
    int holder = atomic_exchange(&process->stdin_holder, 0);
    if (result && holder) {
        AUTO_BUFFER script = BUFFER(KIB);
        buffer_printf(&script, "kill -KILL %d", holder);
        shell_ask(shell, &script, NULL, &(struct refusal){0});
    }
    return result;
}

static void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    process_unref(launch->process);
    buffer_free(&launch->script);
    buffer_free(&launch->first_line);
    free(launch);
}
DEFINE_CLEANUP(launch)

static void *run_thread(void *data)
{
    struct launch *launch = data;
    struct sandbox *sandbox = launch->process->sandbox;
    struct refusal failure = {0};
    cellkeep_result *result = run(launch, &failure);
    session_note_changed_files(sandbox_session(sandbox));
    owner_give(sandbox->all->owner, LIMIT_CALLS, 1);
    conclude(launch, result, &failure);
    cellkeep_result_free(result);
    launch_free(launch);
    /* Last, since the sandbox and its owner last only while it has users. */
    sandbox_leave(sandbox);
    return NULL;
}

/* ---- Starting it ---- */

static void write_script(struct buffer *script, const struct request *request, const char *folder)
{
    const json_t *config = json_object_get(request->body, "process");
    const json_t *arguments = json_object_get(config, "args");
    buffer_add(script, "cd --");
    wire_add_word(script, wire_path_in_place(folder));
    buffer_add(script, " || exit\nholder=0\n");
    /* Nothing else keeps the pipe open between one piece of input and the next. */
    if (wire_asks(request->body, "stdin"))
        buffer_add(script, "exec < <(echo $BASHPID; exec sleep 2147483647 2>/dev/null)\n"
                           "read -r holder\n");
    buffer_add(script, "echo $$ $holder\nexec env --");
    wire_add_assignments(script, json_object_get(request->sandbox->terms, "envVars"));
    wire_add_assignments(script, json_object_get(config, "envs"));
    wire_add_word(script, wire_text(config, "cmd"));
    /* The SDKs ask for a login shell, whose /etc/profile would take the session's Python off PATH.
     */
    bool is_login = text_equals(wire_text(config, "cmd"), "/bin/bash") &&
                    text_equals(json_string_value(json_array_get(arguments, 0)), "-l");
    for (size_t i = is_login; i < json_array_size(arguments); i++)
        wire_add_word(script, json_string_value(json_array_get(arguments, i)));
}

static bool check_order(struct request *request)
{
    const json_t *config = json_object_get(request->body, "process"), *argument;
    size_t index;
    json_array_foreach(json_object_get(config, "args"), index, argument) {
        if (!json_is_text(argument) ||
            strlen(json_string_value(argument)) != json_string_length(argument))
            return request_refuse(request, "a command must be text, without a NUL");
    }
    if (!wire_text(config, "cmd") || strchr(wire_text(config, "cmd"), '='))
        return request_refuse(request, "the request must name a program, without a '='");
    return wire_are_variables(json_object_get(config, "envs")) ||
           request_refuse(request, VARIABLES_RULE);
}

bool process_start(struct request *request, double timeout)
{
    const json_t *config = json_object_get(request->body, "process");
    AUTO_FREE char *folder =
        files_read_path(request, json_object_get(config, "cwd") ? wire_text(config, "cwd") : "");
    if (!folder || !check_order(request))
        return false;
    AUTO(launch) *launch = calloc(1, sizeof *launch);
    struct process *process = launch ? malloc(sizeof *process) : NULL;
    if (!process)
        return refuse_for_memory(request->refusal);
    *process = (struct process){1, sandbox_ref(request->sandbox), json_incref(request->body),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    *launch = (struct launch){process, BUFFER(CELLKEEP_MAX_CODE_SIZE), BUFFER(MAX_FIRST_LINE_SIZE),
                              timeout};
    write_script(&launch->script, request, folder);
    if (!add_follower(process, request))
        return false;
    pthread_t thread;
    sandbox_enter_again(request->sandbox);
    if (!thread_start(&thread, run_thread, launch)) {
        sandbox_leave(request->sandbox);
        return refuse_for_errno(request->refusal, "cannot start a thread");
    }
    pthread_detach(thread);
    launch = NULL;
    /* The command is a call for as long as it runs, and gives that back itself. */
    request->exchange->held[LIMIT_CALLS] = 0;
    return feed_respond(request->feed, STREAM_TYPE);
}
