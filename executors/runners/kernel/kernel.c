/* Requests to a kernel that has started, and what its death does to them. */
#include "executors/runners/kernel/injection.h"
#include "executors/runners/kernel/internal.h"
#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

#include <signal.h>
#include <stdio.h>

#define NEWS_PER_ROUND 8
/* Other kernels lose or die of a signal that comes before the code is really running. */
#define INTERRUPT_DELAY (20 * MILLISECOND)
/* How long a dead kernel's last messages may still be on their way. */
#define LAST_WORDS (20 * MILLISECOND)
/* How long after its connection has closed a kernel that is dying is known to be dead. */
#define WAIT_FOR_EXIT SECOND
/* The bundled kernel says several times in this span that it is busy with a checkpoint. */
#define EXCUSE (250 * MILLISECOND)
/* Code can forge the kernel's messages, so excuses have an end. */
#define MOST_EXCUSED (30 * SECOND)
/* To give up on a restore is to lose the session, so a busy machine must not bring that about. */
#define RESTORE_EXCUSE (5 * SECOND)
#define MOST_EXCUSED_FOR_RESTORE (600 * SECOND)
/* Some kernels, as Deno's, go idle while a block's output is still being sent. It is taken until
 * there is a pause, but something in the background may never make one. */
#define WAIT_FOR_LATE_OUTPUT (20 * MILLISECOND)
#define LATE_OUTPUT_PAUSE (200 * MILLISECOND)
#define LATE_OUTPUT_AT_MOST (2 * SECOND)
#define MOST_HELD_STEPS 256
#define END_OF_FILE "\x04"

bool kernel_has_checkpoints(const struct runner *runner)
{
    return json_object_get(((const struct kernel_runner *)runner)->info, "cellkeep");
}

static void excuse_wait(struct kernel_runner *self, bool is_restoring)
{
    struct runner *runner = &self->base;
    int64_t now = clock_now(), until = now + (is_restoring ? RESTORE_EXCUSE : EXCUSE);
    if (until <= runner->excused_until)
        return;
    self->excused += until - (runner->excused_until > now ? runner->excused_until : now);
    if (self->excused <= (is_restoring ? MOST_EXCUSED_FOR_RESTORE : MOST_EXCUSED))
        runner->excused_until = until;
}

/* A request may find the kernel still taking the checkpoint of the block before. */
static void expect_checkpoint(struct kernel_runner *self)
{
    self->excused = 0;
    if (kernel_has_checkpoints(&self->base) &&
        (self->atomic || cellkeep_options_flag(self->base.options, CELLKEEP_OPTION_CHECKPOINTS)))
        excuse_wait(self, false);
}

static void note_checkpoint_time(struct kernel_runner *self, const struct message *message)
{
    struct runner *runner = &self->base;
    if (runner->phase != RUNNER_BUSY || !text_equals(message->parent_id, self->exchange.id))
        return;
    if (json_object_get(message->extension, "checkpointing"))
        excuse_wait(self, json_object_get(message->extension, "restoring"));
    if (json_object_get(message->extension, "put_back_files"))
        runner->awaits_files = true;
    if (!text_equals(message->type, "execute_input") || self->exchange.began_at)
        return;
    int64_t elapsed = clock_now() - runner->began_at;
    double seconds = 0;
    json_to_number(json_object_get(message->extension, "waited"), &seconds);
    if (seconds > 0)
        runner->waited = seconds * SECOND < (double)elapsed ? (int64_t)(seconds * SECOND) : elapsed;
    runner->excused_until = 0;
}

static void send_request(struct kernel_runner *self, const char *type, json_t *content,
                         json_t *metadata, struct transcript *transcript)
{
    exchange_clear(&self->exchange);
    self->exchange.transcript = transcript;
    self->exchange.takes_all_output = !self->attached;
    self->wants_interrupt = self->is_doomed = self->base.awaits_files = false;
    self->runs_code = text_equals(type, "execute_request");
    self->over_at = 0;
    if (!kernel_client_send(self->client, CHANNEL_SHELL, type, content, metadata,
                            self->exchange.id) &&
        !self->disconnected_at)
        self->disconnected_at = clock_now();
}

static json_t *block_metadata(const struct kernel_runner *self)
{
    const struct runner *runner = &self->base;
    json_t *files = workspace_describe_marked_files(place_workspace(runner->place));
    const char *preload = kernel_has_checkpoints(runner)
                              ? cellkeep_options_text(runner->options, CELLKEEP_OPTION_PRELOAD)
                              : NULL;
    if (!self->atomic && !runner->tools && !files && !preload && !runner->leaves &&
        !self->jupyter_id)
        return NULL;
    bool strict = cellkeep_options_flag(runner->options, CELLKEEP_OPTION_STRICT_ATOMIC);
    return json_pack("{s{sb sb sO* so* ss* sO* ss*}}", "cellkeep", "atomic", self->atomic, "strict",
                     strict, "tools", runner->tools, "files", files, "preload", preload, "leaves",
                     runner->leaves, "jupyter_id", self->jupyter_id);
}

/* Without a transcript the code runs unseen and uncounted. */
void kernel_execute(struct kernel_runner *self, const char *code, size_t size,
                    struct transcript *transcript)
{
    bool seen = transcript;
    bool input = seen && cellkeep_options_flag(self->base.options, CELLKEEP_OPTION_ALLOW_INPUT);
    json_t *content = json_pack("{so sb sb s{} sb sb}", "code", json_stringn_nocheck(code, size),
                                "silent", !seen, "store_history", seen, "user_expressions",
                                "allow_stdin", input, "stop_on_error", false);
    send_request(self, "execute_request", content, seen ? block_metadata(self) : NULL, transcript);
}

static bool kernel_can_have_tools(const struct runner *runner)
{
    return kernel_has_checkpoints(runner) ||
           kernel_is_ipykernel((const struct kernel_runner *)runner);
}

/* Requests keep their order, so the block need not wait for this one's reply. */
static void send_tools_hook(struct kernel_runner *self)
{
    AUTO_BUFFER code = BUFFER(MIB);
    injection_add_call(&code, "_cellkeep_stock", "hook_tools", NULL, 0);
    kernel_execute(self, buffer_text(&code), code.size, NULL);
    self->has_tools_hook = true;
}

static void kernel_run(struct runner *runner, const cellkeep_block *block,
                       struct transcript *transcript)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    runner->phase = RUNNER_BUSY;
    self->is_block = true;
    self->atomic = block->atomic;
    self->jupyter_id = *block->jupyter_id ? block->jupyter_id : NULL;
    expect_checkpoint(self);
    if (runner->tools && kernel_is_ipykernel(self) && !self->has_tools_hook)
        send_tools_hook(self);
    kernel_execute(self, block->code, block->size, transcript);
}

static json_t *request_metadata(const struct runner *runner)
{
    return json_pack("{s{so* sO*}}", "cellkeep", "files",
                     workspace_describe_marked_files(place_workspace(runner->place)), "leaves",
                     runner->leaves);
}

static void kernel_request(struct runner *runner, const char *type, json_t *content)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    runner->phase = RUNNER_BUSY;
    self->is_block = self->atomic = false;
    self->jupyter_id = NULL;
    json_decref(TAKE(self->answer));
    expect_checkpoint(self);
    send_request(self, type, content,
                 text_starts(type, "cellkeep_") ? request_metadata(runner) : NULL, NULL);
}

/* Requests keep their order, so nothing need wait for this one's reply. */
static void kernel_leave_step(struct runner *runner)
{
    if (!runner->held_steps)
        runner->held_steps = json_array();
    json_array_append(runner->held_steps, json_object_get(runner->leaves, "step"));
    send_request((struct kernel_runner *)runner, "cellkeep_leave_request", json_object(),
                 request_metadata(runner), NULL);
}

static void kernel_files_are_back(struct runner *runner)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    excuse_wait(self, true);
    kernel_client_send(self->client, CHANNEL_CONTROL, "cellkeep_files_back_request",
                       json_pack("{ss}", "msg_id", self->exchange.id), NULL, NULL);
}

static json_t *kernel_answer(const struct runner *runner)
{
    return ((const struct kernel_runner *)runner)->answer;
}

static bool kernel_send_input(struct runner *runner, const char *line)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    const char *end = text_equals(runner->language, "python") ? END_OF_FILE : "";
    return self->client && kernel_client_send_input(self->client, line ? line : end);
}

/* IRkernel asks even when told that there is no input. */
static void take_input_request(struct kernel_runner *self, const json_t *content)
{
    const char *prompt = json_text_or(content, "prompt", "");
    cellkeep_event *event = NULL;
    if (self->exchange.transcript &&
        cellkeep_options_flag(self->base.options, CELLKEEP_OPTION_ALLOW_INPUT))
        event = events_add(self->base.events, CELLKEEP_EVENT_INPUT, prompt, strlen(prompt));
    if (event)
        event->detail = json_pack("{ss sb}", "prompt", prompt, "password",
                                  json_is_true(json_object_get(content, "password")));
    else
        kernel_send_input(&self->base, NULL);
}

/* A block's reply adds to the list: the sweep needs to know a worker that died in it too. */
static void note_pids(struct kernel_runner *self, const struct message *message)
{
    struct runner *runner = &self->base;
    json_t *pids = json_object_get(message->extension, "pids"), *pid;
    size_t index;
    if (json_is_array(pids) && !self->exchange.reply &&
        !text_equals(message->type, "execute_reply"))
        buffer_resize(&runner->pids, 0);
    json_array_foreach(pids, index, pid)
        buffer_append(&runner->pids, &(int32_t){(int32_t)json_integer_value(pid)}, sizeof(int32_t));
}

static void note_held_steps(struct kernel_runner *self, const struct message *message)
{
    json_t *steps = json_object_get(message->extension, "steps");
    if (!json_is_array(steps) || json_array_size(steps) > MOST_HELD_STEPS ||
        !text_equals(message->parent_id, self->exchange.id))
        return;
    json_decref(self->base.held_steps);
    self->base.held_steps = json_incref(steps);
}

/* With an attached kernel it may be someone else's, and the preload code's output is nobody's. */
static void hold_for_next_block(struct kernel_runner *self, const struct kernel_news *news)
{
    struct runner *runner = &self->base;
    if (self->attached || (runner->phase == RUNNER_STARTING && self->step < STEP_RECONNECT))
        return;
    if (news->type == KERNEL_TEXT)
        earlier_output_write(&runner->earlier, news->text, news->size);
    else if (text_among(news->message->type, "display_data update_display_data"))
        earlier_output_display(&runner->earlier, news->message->content);
}

static void pass_on_message(struct kernel_runner *self, const struct message *message)
{
    bool is_comm = text_equals(message->type, "cellkeep_comm");
    if (!message->content ||
        !(is_comm || text_among(message->type, "display_data update_display_data execute_result "
                                               "clear_output error")))
        return;
    cellkeep_event *event = events_add(self->base.events, CELLKEEP_EVENT_JUPYTER, "", 0);
    if (event)
        event->detail =
            is_comm ? json_incref(message->content)
                    : json_pack("{ss sO}", "type", message->type, "content", message->content);
}

static void take_news(struct kernel_runner *self, const struct kernel_news *news)
{
    struct runner *runner = &self->base;
    if (news->type == KERNEL_FAILED) {
        if (!runner->error)
            fail(&runner->error, CELLKEEP_UNAVAILABLE, "%s", cellkeep_error_message(news->error));
    } else if (news->type == KERNEL_DISCONNECTED) {
        self->disconnected_at = clock_now();
    } else if (news->type == KERNEL_READY) {
        note_pids(self, news->message);
        kernel_take_ready(self, news->message);
    } else if (text_equals(news->message->type, "input_request")) {
        take_input_request(self, news->message->content);
    } else {
        const char *state = json_text_or(news->message->content, "execution_state", NULL);
        self->needs_check |=
            text_equals(state, "starting") && kernel_has_checkpoints(runner) && !self->attached;
        note_pids(self, news->message);
        note_held_steps(self, news->message);
        note_checkpoint_time(self, news->message);
        if (!exchange_take(&self->exchange, news))
            hold_for_next_block(self, news);
        else if (self->jupyter_id && self->exchange.transcript && news->type == KERNEL_MESSAGE)
            pass_on_message(self, news->message);
    }
}

static void lose_kernel(struct kernel_runner *self, struct ending *ending)
{
    ending_clear(ending);
    if (self->base.job.phase == JOB_RUNNING || self->attached)
        ending_set_death(ending, "kernel", self->attached ? 0 : SIGKILL, 0);
    else
        ending_set_job_death(ending, "kernel", &self->base);
    if (self->attached)
        snprintf(ending->cause, sizeof ending->cause, "The kernel closed its connection.");
    ending->state = CELLKEEP_STATE_LOST;
    kernel_drop(self);
}

static void conclude(struct kernel_runner *self)
{
    struct runner *runner = &self->base;
    struct exchange *exchange = &self->exchange;
    struct ending *ending = &runner->ending;
    if (self->is_doomed) {
        lose_kernel(self, ending);
        return;
    }
    bool exits = self->is_block && exchange_conclude(exchange, ending) && !self->attached;
    bool afresh = exchange_read_state(exchange, self->runs_code, runner);
    exchange_read_gap(exchange, &runner->gap);
    json_t *memory = json_object_get(json_object_get(exchange->reply, "cellkeep"), "memory_bytes");
    if (json_is_integer(memory))
        self->memory_bytes = json_integer_value(memory);
    workspace_set_mapped_files(
        place_workspace(runner->place),
        json_object_get(json_object_get(exchange->reply, "cellkeep"), "mapped"));
    json_decref(self->answer);
    self->answer = self->is_block ? NULL : json_incref(exchange->reply);
    exchange->transcript = NULL;
    ending->stands =
        json_is_false(json_object_get(json_object_get(exchange->reply, "cellkeep"), "interrupted"));
    runner->phase = RUNNER_IDLE;
    if (exits) {
        ending->state = CELLKEEP_STATE_LOST;
        snprintf(ending->cause, sizeof ending->cause, "The code shut the kernel down.");
        kernel_stop(runner);
    } else if (!exchange->idle || self->disconnected_at) {
        /* ZeroMQ ends a connection for good when a message on it is too large. */
        kernel_reconnect(self);
    } else if (afresh) {
        kernel_await_fresh(self);
    }
}

static void send_interrupt(struct kernel_runner *self)
{
    self->wants_interrupt = false;
    if (self->attached ||
        text_equals(json_text_or(self->launch.spec, "interrupt_mode", NULL), "message"))
        kernel_client_send(self->client, CHANNEL_CONTROL, "interrupt_request", json_object(), NULL,
                           NULL);
    else
        runner_signal(&self->base, STOP_INTERRUPT);
}

static bool has_all_output(struct kernel_runner *self)
{
    if (!self->is_block || kernel_is_ipykernel(self) || kernel_has_checkpoints(&self->base))
        return true;
    if (!self->over_at)
        self->over_at = clock_now();
    int64_t heard_at = self->exchange.heard_at;
    int64_t pause = heard_at > self->over_at ? LATE_OUTPUT_PAUSE : WAIT_FOR_LATE_OUTPUT;
    return loop_due(self->base.loop, heard_at + pause) ||
           loop_due(self->base.loop, self->over_at + LATE_OUTPUT_AT_MOST);
}

static void advance_request(struct kernel_runner *self)
{
    struct runner *runner = &self->base;
    struct exchange *exchange = &self->exchange;
    struct loop *loop = self->base.loop;
    bool ended = kernel_has_ended(self);
    if (ended && !self->disconnected_at)
        self->disconnected_at = clock_now();
    int64_t quiet_since =
        exchange->heard_at > self->disconnected_at ? exchange->heard_at : self->disconnected_at;
    if (ended) {
        if (exchange->reply && exchange->idle)
            conclude(self);
        else if (loop_due(loop, quiet_since + LAST_WORDS))
            lose_kernel(self, &runner->ending);
    } else if (self->disconnected_at && !exchange->reply) {
        if (!loop_due(loop, quiet_since + WAIT_FOR_EXIT))
            return;
        conclude(self);
        snprintf(runner->ending.cause, sizeof runner->ending.cause,
                 "The connection to the kernel broke, as it does for a message of over 256 MiB.");
    } else if (exchange_await(exchange, self->client, loop)) {
        if (has_all_output(self))
            conclude(self);
    } else if (self->wants_interrupt && !exchange->reply && !exchange->idle) {
        /* While a stock kernel fetches its tools it is busy, and would miss the signal. */
        bool may_be_fetching = self->is_block && self->has_tools_hook;
        int64_t began_at =
            exchange->began_at || may_be_fetching ? exchange->began_at : exchange->busy_at;
        int64_t delay = exchange->began_at ? INTERRUPT_DELAY : 5 * INTERRUPT_DELAY;
        if (began_at && loop_due(loop, began_at + delay))
            send_interrupt(self);
    }
}

static void kernel_advance(struct runner *runner)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    struct kernel_news news;
    for (int count = 0; self->client && kernel_client_next(self->client, &news);) {
        take_news(self, &news);
        if (++count == NEWS_PER_ROUND) {
            loop_again(self->base.loop);
            break;
        }
    }
    bool ended = kernel_has_ended(self);
    if (runner->phase == RUNNER_STARTING)
        kernel_advance_start(self);
    else if (runner->phase == RUNNER_BUSY)
        advance_request(self);
    else if (runner->phase == RUNNER_IDLE && ended)
        lose_kernel(self, &runner->before);
    else if (runner->phase == RUNNER_IDLE && self->disconnected_at)
        kernel_reconnect(self);
    else if (runner->phase == RUNNER_IDLE && self->needs_check)
        kernel_check_fresh(self);
    else if (runner->phase == RUNNER_STOPPING &&
             (ended || loop_due(self->base.loop, self->deadline)))
        kernel_drop(self);
}

static bool kernel_accepts(const struct runner *runner, const char *language)
{
    char from_spec[LANGUAGE_SIZE];
    language_from_tag(from_spec, json_text_or(((const struct kernel_runner *)runner)->launch.spec,
                                              "language", NULL));
    return text_equals(language, runner->language) || text_equals(language, from_spec);
}

static void kernel_interrupt(struct runner *runner)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    self->wants_interrupt = true;
    loop_again(self->base.loop);
}

/* Once there is a reply the code is over, and only its output is still coming. */
static void kernel_kill(struct runner *runner)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    self->wants_interrupt = false;
    if (self->exchange.reply || self->exchange.idle || self->attached)
        return;
    self->is_doomed = !kernel_has_checkpoints(runner);
    if (!self->is_doomed)
        kernel_client_send(self->client, CHANNEL_CONTROL, "cellkeep_kill_request",
                           json_pack("{ss}", "msg_id", self->exchange.id), NULL, NULL);
    else
        runner_signal(runner, STOP_KILL);
}

static void kernel_abandon(struct runner *runner)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    bool busy = runner->phase == RUNNER_BUSY;
    if (busy && (self->exchange.reply || self->exchange.idle)) {
        conclude(self);
    } else if (busy && self->attached) {
        runner->ending = (struct ending){.state = CELLKEEP_STATE_KEPT, .still_running = true};
        self->exchange.transcript = NULL;
        runner->phase = RUNNER_IDLE;
    } else if (busy) {
        lose_kernel(self, &runner->ending);
    } else if (runner->phase == RUNNER_IDLE ||
               (runner->phase == RUNNER_STARTING && self->step >= STEP_RECONNECT)) {
        lose_kernel(self, &runner->before);
    } else {
        kernel_drop(self);
    }
}

static void kernel_free(struct runner *runner)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    kernel_drop(self);
    launch_free(&self->launch);
    exchange_clear(&self->exchange);
    json_decref(self->answer);
    json_decref(self->info);
    free(self);
}

/* ipykernel publishes what its descriptors get, and copies it here. Other kernels, whose
 * subprocesses would otherwise print to nowhere, do not. */
static void take_job_output(void *owner, bool is_stderr, const char *data, size_t size)
{
    struct kernel_runner *self = owner;
    if (self->base.phase == RUNNER_STARTING)
        buffer_keep_tail(&self->base.log, data, size);
    else if (self->exchange.transcript && !kernel_is_ipykernel(self))
        transcript_write(self->exchange.transcript, is_stderr, data, size);
    else if (!kernel_is_ipykernel(self))
        earlier_output_write(&self->base.earlier, data, size);
}

static void kernel_describe(const struct runner *runner, json_t *description)
{
    const struct kernel_runner *self = (const struct kernel_runner *)runner;
    const char *name = cellkeep_options_text(runner->options, CELLKEEP_OPTION_KERNEL);
    const json_t *spec = self->launch.spec;
    if (!name)
        name = text_equals(runner->language, "python") ? "python3" : runner->language;
    json_object_set_new(description, "kernelspec",
                        json_pack("{ss ss ss}", "name", name, "display_name",
                                  json_text_or(spec, "display_name",
                                               text_equals(name, "python3") ? "Python 3" : name),
                                  "language", json_text_or(spec, "language", runner->language)));
    if (self->memory_bytes > 0)
        json_object_set_new(description, "memory_bytes", json_integer(self->memory_bytes));
    json_object_set(description, "language_info", json_object_get(self->info, "language_info"));
}

static const struct state_ops state_ops = {
    .has_checkpoints = kernel_has_checkpoints,
    .can_have_tools = kernel_can_have_tools,
    .describe = kernel_describe,
    .send_input = kernel_send_input,
    .request = kernel_request,
    .answer = kernel_answer,
    .preload = kernel_preload,
    .leave_step = kernel_leave_step,
    .files_are_back = kernel_files_are_back,
    .expect_fork = kernel_expect_fork,
};

static const struct runner_ops ops = {
    .name = "kernel",
    .state = &state_ops,
    .foresee_python = launch_foresee_python,
    .start = kernel_start,
    .advance = kernel_advance,
    .accepts = kernel_accepts,
    .run = kernel_run,
    .interrupt = kernel_interrupt,
    .kill = kernel_kill,
    .abandon = kernel_abandon,
    .stop = kernel_stop,
    .free = kernel_free,
};

struct runner *kernel_runner_new(struct runner_context context)
{
    struct kernel_runner *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    runner_init(&self->base, &ops, context);
    self->attached = cellkeep_options_is_set(context.options, CELLKEEP_OPTION_CONNECTION_FILE);
    self->base.job = (struct job){.on_output = take_job_output, .owner = self};
    return &self->base;
}
