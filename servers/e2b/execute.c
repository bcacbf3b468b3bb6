/* POST /execute: one block, whose events are sent as lines of JSON while it runs. */
#include "servers/e2b/contexts.h"
#include "servers/e2b/request.h"

#include "sessions/person.h"
#include "sessions/scene.h"
#include "support/bell.h"
#include "support/clock.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"

/* Programs count on a short block's output being one message, as it is from ipykernel. */
#define GATHERING_TIME (200 * MILLISECOND)
#define MAX_GATHERED (64 * KIB)

struct run {
    struct request *request;
    struct context *context;
    double timeout;
    /* The rest is the session's thread's, until the call has ended. */
    struct call *call;
    enum {
        RUN_WAITING,
        /* A first step gives the kernel its folder and its variables. */
        RUN_SETTLING,
        RUN_SETTLED,
        RUN_RUNNING,
    } step;
    struct buffer code;
    /* Text that is yet to be sent. */
    struct buffer gathered;
    bool is_stderr;
    int64_t gathered_at;
    bool has_told_error;

    atomic_bool is_abandoned;
    int bell;
    pthread_mutex_t lock;
    bool has_ended;
};

/* ---- The lines ---- */

/* Takes over the message. In ASCII, since the SDK also cuts lines at characters such as U+2028. */
static void send_line(struct run *run, json_t *message)
{
    json_auto_t *own = message;
    AUTO_BUFFER line = BUFFER(GIB);
    json_write(&line, own, JSON_COMPACT | JSON_ENSURE_ASCII);
    buffer_add(&line, "\n");
    struct request *request = run->request;
    while (!feed_await_room(request->feed) && !run->call->cancelled &&
           !request->sandbox->is_going_down)
        continue;
    feed_write(request->feed, &line);
}

static void send_gathered(struct run *run)
{
    if (!run->gathered.size)
        return;
    send_line(run, json_pack("{ss so sI}", "type", run->is_stderr ? "stderr" : "stdout", "text",
                             json_from_bytes(run->gathered.data, run->gathered.size), "timestamp",
                             (json_int_t)wire_now() * 1000000));
    buffer_free(&run->gathered);
}

static void gather(struct run *run, bool is_stderr, const char *text, size_t size)
{
    if (is_stderr != run->is_stderr || run->gathered.size >= MAX_GATHERED)
        send_gathered(run);
    if (!run->gathered.size)
        run->gathered_at = clock_now();
    run->is_stderr = is_stderr;
    buffer_append(&run->gathered, text, size);
}

static void send_error(struct run *run, const char *name, const char *value, const char *traceback)
{
    run->has_told_error = true;
    send_line(run, json_pack("{ss ss so ss}", "type", "error", "name", name, "value",
                             json_from_bytes(value, strlen(value)), "traceback", traceback));
}

static void send_note(struct run *run, const char *preface, const char *note)
{
    AUTO_FREE char *line = text_format("[cellkeep: %s%s]\n", preface, note);
    gather(run, true, line, line ? strlen(line) : 0);
    send_gathered(run);
}

static void see(struct call *call, cellkeep_event *event)
{
    struct run *run = call->data;
    cellkeep_event_type type = cellkeep_event_get_type(event);
    size_t size;
    const char *text = cellkeep_event_text(event, &size);
    if (run->step != RUN_RUNNING)
        return;
    if (type == CELLKEEP_EVENT_STDOUT || type == CELLKEEP_EVENT_STDERR)
        gather(run, type == CELLKEEP_EVENT_STDERR, text, size);
    if (type != CELLKEEP_EVENT_DISPLAY && type != CELLKEEP_EVENT_ERROR)
        return;
    const char *json = cellkeep_event_json(event);
    json_auto_t *output = json ? json_read(json, strlen(json), NULL) : NULL;
    send_gathered(run);
    if (type == CELLKEEP_EVENT_DISPLAY)
        send_line(run, wire_write_result(output));
    else
        send_error(run, json_text_or(output, "ename", ""), json_text_or(output, "evalue", ""),
                   text);
}

static int64_t tick(struct call *call)
{
    struct run *run = call->data;
    if (clock_now() >= run->gathered_at + GATHERING_TIME)
        send_gathered(run);
    return run->gathered.size ? run->gathered_at + GATHERING_TIME : NEVER;
}

/* ---- The steps ---- */

static cellkeep_status set_block(struct run *run, struct session *session, const char *language,
                                 const char *code, size_t size, cellkeep_error **error)
{
    struct call *call = run->call;
    AUTO(cellkeep_error) *cause = NULL;
    call->operation = CALL_EXECUTE;
    session_replace_block(session, call, cellkeep_block_new(language, code, size, &cause));
    if (!call->block)
        return fail_with(error, &cause);
    return cellkeep_block_set_timeout(call->block, run->timeout, error);
}

static cellkeep_status prepare(struct call *call, struct session *session, cellkeep_error **error)
{
    struct run *run = call->data;
    struct context *context = run->context;
    const json_t *body = run->request->body, *code = json_object_get(body, "code");
    struct surroundings surroundings = {wire_path_in_place(context->folder),
                                        json_object_get(run->request->sandbox->terms, "envVars"),
                                        json_object_get(body, "env_vars")};
    bool settles = run->step == RUN_WAITING && context->language != bash_language &&
                   (context->is_unsettled || wire_asks(body, "env_vars"));
    run->step = settles ? RUN_SETTLING : RUN_RUNNING;
    if (settles)
        language_write_settling(&run->code, context->language, surroundings);
    else if (context->language == bash_language)
        language_write_bash(&run->code, context->state_name, surroundings, json_string_value(code));
    else
        return set_block(run, session, NULL, json_string_value(code), json_string_length(code),
                         error);
    if (run->code.failed)
        return fail_memory(error);
    context->is_unsettled = settles;
    if (context->language != python_language)
        return set_block(run, session, settles ? NULL : "bash", run->code.data, run->code.size,
                         error);
    /* Unlike a block, this takes no number. */
    call->operation = CALL_GET_VALUE;
    call->value = (struct value_arguments){.text = run->code.data, .timeout = run->timeout};
    return CELLKEEP_OK;
}

static json_t *result_of(const struct call *call, const struct call_outcome *outcome)
{
    return call->operation == CALL_EXECUTE ? json_read(outcome->json, outcome->size, NULL) : NULL;
}

static bool is_ok(const json_t *result)
{
    return text_equals(json_text_or(result, "status", NULL), "ok");
}

static bool goes_on(struct call *call, const struct call_outcome *outcome)
{
    struct run *run = call->data;
    if (run->step != RUN_SETTLING || outcome->error)
        return false;
    json_auto_t *result = result_of(call, outcome);
    if (result && !is_ok(result))
        return false;
    run->context->is_unsettled = wire_asks(run->request->body, "env_vars");
    run->step = RUN_SETTLED;
    return true;
}

/* What the block's own events have not told. */
static void send_ending(struct run *run, const json_t *result)
{
    const char *status = json_text_or(result, "status", ""),
               *note = json_text_or(result, "note", "");
    bool is_kept = text_equals(json_text_or(result, "state", "kept"), "kept");
    AUTO_FREE char *code =
        text_format("%lld", json_integer_value(json_object_get(result, "exit_code")));
    if (text_equals(status, "error") && !run->has_told_error)
        send_error(run, run->context->language == python_language ? "SystemExit" : "ExitStatus",
                   code ? code : "", note);
    else if (text_equals(status, "timeout"))
        send_error(run, "TimeoutError", note, "");
    else if (text_equals(status, "cancelled") && !run->has_told_error)
        send_error(run, "KeyboardInterrupt", note, "");
    else if (text_among(status, "died unsupported"))
        send_error(run, "KernelDied", note, "");
    else if (*note && (!is_ok(result) || !is_kept || wire_asks(result, "not_restored") ||
                       strstr(note, PERSONS_NEWS)))
        send_note(run, "", note);
    if (run->is_abandoned && (!is_kept || wire_asks(result, "not_restored"))) {
        free(run->context->untold);
        run->context->untold = strdup(note);
    } else if (!run->is_abandoned && run->context->untold) {
        send_note(run, "of an earlier block, whose client had left: ", run->context->untold);
        free(TAKE(run->context->untold));
    }
    run->context->is_unsettled |= !is_kept;
    /* Other kernels have counted the first steps too. */
    json_t *count = json_object_get(result, "execution_count");
    send_line(run, json_pack("{ss sI}", "type", "number_of_executions", "execution_count",
                             run->context->language == python_language && json_is_integer(count)
                                 ? json_integer_value(count)
                                 : ++run->context->blocks));
}

static void finish(struct call *call, struct session *session, const struct call_outcome *outcome)
{
    (void)session;
    struct run *run = call->data;
    struct request *request = run->request;
    json_auto_t *result = result_of(call, outcome);
    bool is_stopped = outcome->end == CALL_DROPPED || outcome->cut_short ||
                      (call->cancelled && request->sandbox->is_going_down);
    send_gathered(run);
    if (outcome->error)
        send_error(run, "SandboxError", cellkeep_error_message(outcome->error), "");
    else if (run->step == RUN_SETTLING && result)
        send_error(run, "SandboxError", json_text_or(result, "output", ""), "");
    else if (run->step == RUN_RUNNING && result)
        send_ending(run, result);
    else
        is_stopped = true;
    /* After a broken stream the SDK asks whether the sandbox is still there, and can only word
     * "no". */
    bool breaks_off = is_stopped && request->sandbox->is_going_down;
    if (is_stopped && !breaks_off && !run->has_told_error)
        send_error(run, "KeyboardInterrupt",
                   "The block was stopped, or never began: its context was restarted or removed, "
                   "or a person or the server ended it.",
                   "");
    if (outcome->error && cellkeep_error_status(outcome->error) == CELLKEEP_UNAVAILABLE &&
        call->operation == CALL_EXECUTE)
        run->context->is_broken = true;
    request->outcome = call->cancelled                             ? "cancelled"
                       : is_stopped                                ? "stopped"
                       : is_ok(result) && run->step == RUN_RUNNING ? "ok"
                                                                   : "error";
    /* Before the client can hear of the end, and make its next call. */
    exchange_release(request->exchange, LIMIT_CALLS);
    feed_end(request->feed, !breaks_off);
    LOCK_SCOPE(&run->lock);
    run->has_ended = true;
    bell_ring(run->bell);
}

/* ---- The request ---- */

static bool has_ended(struct run *run)
{
    LOCK_SCOPE(&run->lock);
    return run->has_ended;
}

/* A client that hangs up interrupts its block. */
static void end(struct request *request)
{
    AUTO_FREE struct run *run = request->data;
    run->is_abandoned = true;
    if (!has_ended(run))
        sessions_cancel_sent_by(request->all->owner->sessions, run);
    while (!has_ended(run))
        exchange_wait_for_bell(run->bell);
    context_unref(run->context);
    buffer_free(&run->code);
    buffer_free(&run->gathered);
    close_descriptor(&run->bell);
    pthread_mutex_destroy(&run->lock);
}

static struct context *choose_context(struct request *request)
{
    const char *id = wire_text(request->body, "context_id");
    const char *name = wire_text(request->body, "language");
    const struct language *language = language_find(name);
    if (id && name)
        request_refuse(request, "Only one of context_id or language can be provided");
    else if (id)
        return contexts_find(request->sandbox, id, request->refusal);
    else if (!language)
        request_refuse_feature(request, name);
    else
        return contexts_open(request->sandbox, language, HOME_FOLDER, true, request->client,
                             request->refusal);
    return NULL;
}

/* The client has a timeout of its own, so the default of 60 s would only be in its way. */
static double choose_timeout(struct request *request)
{
    struct sandbox_template *recipe =
        templates_find(&request->all->templates, wire_text(request->sandbox->terms, "template"),
                       &(struct refusal){0});
    return recipe && cellkeep_options_is_set(template_options(recipe), CELLKEEP_OPTION_TIMEOUT)
               ? cellkeep_options_number(template_options(recipe), CELLKEEP_OPTION_TIMEOUT)
               : sessions_settings(request->all->owner->sessions)->background_timeout;
}

bool serve_execute(struct request *request)
{
    static const struct call_handlers handlers = {prepare, see, tick, goes_on, finish};
    const json_t *code = json_object_get(request->body, "code");
    if (!json_is_text(code) || json_string_length(code) > CELLKEEP_MAX_CODE_SIZE)
        return request_refuse(request, "the code must be a text of up to %zu MiB",
                              CELLKEEP_MAX_CODE_SIZE / MIB);
    if (!wire_are_variables(json_object_get(request->body, "env_vars")))
        return request_refuse(request, VARIABLES_RULE);
    AUTO(context) *context = choose_context(request);
    if (!context)
        return false;
    if (context->language == bash_language && !wire_text(request->body, "code"))
        return request_refuse(request, "code for bash cannot hold a NUL");
    struct run *run = request->data = malloc(sizeof *run);
    if (!run)
        return refuse_for_memory(request->refusal);
    AUTO(call) *call = call_new(&handlers, CALL_EXECUTE, BLOCKS_CALLER, run);
    *run = (struct run){request,
                        TAKE(context),
                        choose_timeout(request),
                        call,
                        .code = BUFFER(GIB),
                        .gathered = BUFFER(GIB),
                        .bell = bell_new(),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    request->end = end;
    AUTO_BUFFER pulse = BUFFER(KIB);
    buffer_add(&pulse, "{\"type\":\"keepalive\"}\n");
    request->feed = feed_new(request->exchange, &pulse);
    if (call) {
        call->sender = run;
        /* For a person who holds it to read. `prepare` makes the one that runs. */
        call->block =
            cellkeep_block_new(NULL, json_string_value(code), json_string_length(code), NULL);
    }
    bool is_submitted = call && request->feed && run->bell >= 0
                            ? context_submit(request->sandbox, run->context, call, request->client,
                                             request->refusal)
                            : refuse_for_memory(request->refusal);
    if (!is_submitted) {
        run->has_ended = true;
        return false;
    }
    call = NULL;
    return feed_respond(request->feed, "application/json");
}
