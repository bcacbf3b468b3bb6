/* A kernel's start and stop. */
#include "executors/output/traceback.h"
#include "executors/runners/kernel/injection.h"
#include "executors/runners/kernel/internal.h"
#include "executors/runners/python.h"
#include "kernel_client/kernelspec.h"
#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>

#define WAIT_FOR_PULSE (3 * SECOND)
#define WAIT_FOR_RECONNECT (5 * SECOND)
#define WAIT_FOR_SHUTDOWN (500 * MILLISECOND)

void kernel_drop(struct kernel_runner *self)
{
    struct runner *runner = &self->base;
    if (runner->job.phase != JOB_NONE)
        runner_signal(runner, STOP_KILL);
    place_forget(runner->place, &runner->job);
    spec_search_end(&self->search, runner->place);
    kernel_client_free(TAKE(self->client));
    connection_free(TAKE(self->attachment));
    place_disconnect_kernel(runner->place);
    buffer_free(&runner->pids);
    json_decref(TAKE(runner->held_steps));
    runner->gap = (struct checkpoint_gap){0};
    self->exchange.transcript = NULL;
    self->forked = false;
    runner->phase = RUNNER_DOWN;
    loop_again(self->base.loop);
}

static cellkeep_status connect_client(struct kernel_runner *self, enum kernel_step step)
{
    kernel_client_free(TAKE(self->client));
    self->base.phase = RUNNER_STARTING;
    self->step = step;
    self->disconnected_at = 0;
    const struct connection *connection =
        self->attached ? self->attachment : place_kernel_connection(self->base.place);
    self->client = kernel_client_new(self->base.loop, connection, &self->base.error);
    return self->client ? CELLKEEP_OK : CELLKEEP_UNAVAILABLE;
}

static cellkeep_status spawn_once_files_are_put(struct kernel_runner *self)
{
    struct runner *runner = &self->base;
    int failure;
    if (!workspace_has_put_files(place_workspace(runner->place), &failure))
        return CELLKEEP_OK;
    errno = failure;
    if (failure)
        return fail_errno(&runner->error, CELLKEEP_UNAVAILABLE,
                          "cannot write the kernel's files in %s",
                          place_folder_for_caller(runner->place, RUN_FOLDER));
    TRY(launch_spawn(&self->launch, runner, &runner->error));
    /* A kernel that has started once is known to do with what it had. */
    int64_t patience = self->info ? 0 : launch_patience(&self->launch, runner);
    self->deadline = patience ? clock_now() + patience : 0;
    return connect_client(self, STEP_CONNECT);
}

static cellkeep_status spawn(struct kernel_runner *self)
{
    kernel_client_free(TAKE(self->client));
    TRY(launch_put_files(&self->launch, self->base.place, &self->base.error));
    self->base.phase = RUNNER_STARTING;
    self->step = STEP_PUT_FILES;
    return spawn_once_files_are_put(self);
}

static cellkeep_status attach(struct kernel_runner *self)
{
    python_select_first(self->base.place, self->base.options);
    self->attachment =
        connection_read(cellkeep_options_text(self->base.options, CELLKEEP_OPTION_CONNECTION_FILE),
                        &self->base.error);
    TRY(self->attachment ? connect_client(self, STEP_CONNECT) : CELLKEEP_INVALID);
    kernel_client_ping(self->client);
    self->deadline = clock_now() + WAIT_FOR_PULSE;
    return CELLKEEP_OK;
}

static cellkeep_status begin(struct kernel_runner *self)
{
    struct runner *runner = &self->base;
    if (self->attached)
        return attach(self);
    if (self->forked) {
        place_follow_fork(runner->place, &runner->job);
        return connect_client(self, STEP_CONNECT);
    }
    self->launch.enters_late = false;
    /* What has started once is started again the same way. */
    if (self->info && self->launch.pythons)
        return spawn(self);
    if (!place_traits(runner->place)->has_our_programs && launch_needs_spec(runner->options)) {
        spec_search_begin(&self->search, runner);
        runner->phase = RUNNER_STARTING;
        self->step = STEP_SEARCH;
        return CELLKEEP_OK;
    }
    TRY(launch_plan(&self->launch, runner->options, NULL, &runner->error));
    return spawn(self);
}

void kernel_start(struct runner *runner)
{
    if (begin((struct kernel_runner *)runner) != CELLKEEP_OK)
        kernel_drop((struct kernel_runner *)runner);
}

void kernel_reconnect(struct kernel_runner *self)
{
    self->exchange.transcript = NULL;
    self->looked_at = 0;
    if (connect_client(self, STEP_RECONNECT) != CELLKEEP_OK)
        self->base.ops->abandon(&self->base);
}

bool kernel_is_ipykernel(const struct kernel_runner *self)
{
    return text_equals(json_text_or(self->info, "implementation", NULL), "ipython") &&
           !kernel_has_checkpoints(&self->base);
}

static void run_step(struct kernel_runner *self, enum kernel_step step, const char *code)
{
    self->base.phase = code && *code ? RUNNER_STARTING : RUNNER_IDLE;
    self->step = step;
    if (code && *code)
        kernel_execute(self, code, strlen(code), NULL);
    loop_again(self->base.loop);
}

void kernel_await_fresh(struct kernel_runner *self)
{
    run_step(self, STEP_SET_UP, "pass");
}

void kernel_check_fresh(struct kernel_runner *self)
{
    self->needs_check = false;
    run_step(self, STEP_CHECK, "pass");
}

void kernel_preload(struct runner *runner)
{
    const char *code = cellkeep_options_text(runner->options, CELLKEEP_OPTION_PRELOAD);
    run_step((struct kernel_runner *)runner, STEP_PRELOAD, runner->defers_preload ? NULL : code);
}

static void add_stock_setup(struct buffer *code, const char *work_dir)
{
    const struct embedded_file *library = embedded_find("termination/termination.so");
    struct iovec arguments[] = {{(char *)work_dir, strlen(work_dir)},
                                {(char *)library->data, embedded_size(library)}};
    injection_add_call(code, "_cellkeep_stock", "set_up", arguments, COUNT(arguments));
}

static void set_up(struct kernel_runner *self)
{
    const struct place *place = self->base.place;
    AUTO_BUFFER code = BUFFER(MIB);
    if (place_traits(place)->has_other_user && text_equals(self->base.language, "python"))
        buffer_add(&code, "__import__('os').umask(0o022);\n");
    /* A wrapper may have taken its kernel elsewhere, even to another machine. */
    const char *work_dir =
        launch_enters_work_dir_later(&self->launch) ? place_folder(place, WORK_FOLDER) : "";
    if (kernel_is_ipykernel(self) && !self->attached)
        add_stock_setup(&code, work_dir);
    if (self->launch.enters_late) {
        buffer_add(&code, "setwd(rawToChar(as.raw(c(NULL");
        for (const char *byte = place_folder(place, WORK_FOLDER); *byte; byte++)
            buffer_printf(&code, ", %d", (unsigned char)*byte);
        buffer_add(&code, "))))");
    }
    if (code.size)
        run_step(self, STEP_SET_UP, code.data);
    else
        kernel_preload(&self->base);
}

static void tell(const struct kernel_runner *self, const char *line)
{
    events_add(self->base.events, CELLKEEP_EVENT_PROGRESS, line, strlen(line));
}

static void tell_of_fallback(const struct kernel_runner *self)
{
    if (self->launch.enters_late)
        tell(self, "R did not start with the work directory's .Rprofile, .Renviron and .RData; it "
                   "has started without them");
    if (self->launch.kind == LAUNCH_STOCK &&
        !cellkeep_options_is_set(self->base.options, CELLKEEP_OPTION_KERNEL))
        tell(self, "The bundled kernel cannot run in this Python; using the stock one, which has "
                   "no checkpoints");
    if (!self->info && self->launch.needs_ports && !place_traits(self->base.place)->is_offline &&
        !kernelspec_supports_curve(self->launch.spec))
        tell(self, "The kernel did not start on Unix sockets; it uses ports of 127.0.0.1, where "
                   "other local users can read its code and output");
}

void kernel_take_ready(struct kernel_runner *self, const struct message *info)
{
    struct runner *runner = &self->base;
    if (self->step == STEP_RECONNECT) {
        runner->phase = RUNNER_IDLE;
        return;
    }
    tell_of_fallback(self);
    self->has_tools_hook = false;
    json_decref(self->info);
    self->info = json_incref(info->content);
    language_from_tag(runner->language,
                      json_text_or(json_object_get(self->info, "language_info"), "name",
                                   json_text_or(self->launch.spec, "language", "python")));
    place_settle(runner->place, &runner->job);
    if (self->forked)
        runner->phase = RUNNER_IDLE;
    else
        set_up(self);
}

static cellkeep_status finish_step(struct kernel_runner *self)
{
    const json_t *reply = self->exchange.reply;
    if (!text_equals(json_text_or(reply, "status", NULL), "ok")) {
        AUTO_BUFFER traceback = BUFFER(64 * KIB);
        traceback_render(&traceback, json_object_get(reply, "traceback"), true);
        return fail(&self->base.error, CELLKEEP_UNAVAILABLE, "%s failed: %s: %s\n%s",
                    self->step == STEP_PRELOAD ? "the preload code" : "setting up the kernel",
                    json_text_or(reply, "ename", "no reply"), json_text_or(reply, "evalue", ""),
                    buffer_text(&traceback));
    }
    exchange_read_gap(&self->exchange, &self->base.gap);
    if (self->step == STEP_SET_UP ||
        (self->step == STEP_CHECK && exchange_read_before(&self->exchange, &self->base)))
        kernel_preload(&self->base);
    else
        self->base.phase = RUNNER_IDLE;
    return CELLKEEP_OK;
}

static cellkeep_status finish_search(struct kernel_runner *self)
{
    struct runner *runner = &self->base;
    json_auto_t *spec = spec_search_result(&self->search, runner, &runner->error);
    spec_search_end(&self->search, runner->place);
    TRY(spec ? launch_plan(&self->launch, runner->options, spec, &runner->error)
             : CELLKEEP_UNAVAILABLE);
    return spawn(self);
}

/* A handshake takes several rounds, so time in which the caller did not dispatch does not count. */
static bool is_stuck(struct kernel_runner *self)
{
    int64_t now = clock_now();
    if (now - self->looked_at > SECOND)
        self->deadline = now + WAIT_FOR_RECONNECT;
    self->looked_at = now;
    loop_due(self->base.loop, now + SECOND / 4);
    return !self->attached && now > self->deadline;
}

/* Not every kernel that cannot open a Unix socket dies of it. */
static bool has_left_sockets_shut(struct kernel_runner *self)
{
    return self->step == STEP_CONNECT && !self->attached && !self->forked && self->deadline &&
           !kernel_client_is_connected(self->client) && loop_due(self->base.loop, self->deadline);
}

static cellkeep_status advance_start(struct kernel_runner *self)
{
    struct runner *runner = &self->base;
    cellkeep_error **error = &runner->error;
    bool ended = kernel_has_ended(self);
    if (self->step == STEP_SEARCH)
        return self->search.job.phase == JOB_RUNNING ? CELLKEEP_OK : finish_search(self);
    if (self->step == STEP_PUT_FILES)
        return spawn_once_files_are_put(self);
    if ((self->step == STEP_RECONNECT && (ended || is_stuck(self))) ||
        (self->step == STEP_CHECK && ended)) {
        runner->ops->abandon(runner);
    } else if (ended && (self->step != STEP_CONNECT || self->forked)) {
        return fail(error, CELLKEEP_UNAVAILABLE, "the kernel died %s",
                    self->step == STEP_PRELOAD ? "in the preload code" : "as it was starting");
    } else if (ended) {
        TRY(launch_retry(&self->launch, runner, error));
        runner_signal(runner, STOP_KILL);
        return spawn(self);
    } else if (has_left_sockets_shut(self)) {
        launch_use_ports(&self->launch);
        runner_signal(runner, STOP_KILL);
        place_forget(runner->place, &runner->job);
        return spawn(self);
    } else if (self->step == STEP_SET_UP || self->step == STEP_PRELOAD ||
               self->step == STEP_CHECK) {
        if (exchange_await(&self->exchange, self->client, self->base.loop))
            return finish_step(self);
    } else if (self->attached && self->step == STEP_CONNECT &&
               !kernel_client_has_pulse(self->client) &&
               loop_due(self->base.loop, self->deadline)) {
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "no kernel answers at %s; it has ended, or is too busy to answer",
                    cellkeep_options_text(runner->options, CELLKEEP_OPTION_CONNECTION_FILE));
    }
    return CELLKEEP_OK;
}

void kernel_advance_start(struct kernel_runner *self)
{
    if (self->base.error || advance_start(self) != CELLKEEP_OK)
        kernel_drop(self);
}

/* A kernel that shuts down by itself flushes the files that the code left open. */
void kernel_stop(struct runner *runner)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    if (runner->phase == RUNNER_STOPPING)
        return;
    if (runner->phase != RUNNER_IDLE || self->attached ||
        !kernel_client_send(self->client, CHANNEL_CONTROL, "shutdown_request",
                            json_pack("{sb}", "restart", false), NULL, NULL)) {
        kernel_drop(self);
        return;
    }
    runner->phase = RUNNER_STOPPING;
    self->deadline = clock_now() + WAIT_FOR_SHUTDOWN;
    loop_again(self->base.loop);
}

cellkeep_status kernel_expect_fork(struct runner *runner, const struct runner *source,
                                   cellkeep_error **error)
{
    struct kernel_runner *self = (struct kernel_runner *)runner;
    const struct launch *origin = &((const struct kernel_runner *)source)->launch;
    self->launch.pythons = json_deep_copy(origin->pythons);
    self->launch.python = origin->python;
    self->launch.kind = origin->kind;
    if (place_python(source->place))
        python_select(runner->place, place_python(source->place));
    workspace_begin_files(place_workspace(runner->place));
    struct kernel_needs needs = {.can_encrypt = true, .can_be_direct = true};
    TRY(place_connect_kernel(runner->place, needs, error));
    int failure;
    workspace_has_put_files(place_workspace(runner->place), &failure);
    errno = failure;
    if (failure)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write the fork's connection file");
    self->forked = true;
    return CELLKEEP_OK;
}
