#include "executors/runners/command/command.h"

#include "executors/runners/command/code_file.h"
#include "executors/runners/python.h"
#include "support/embedded.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

struct interpreter {
    const char *language;
    const char *suffix;
    /* Tried in order. Python's are found at the start. */
    const char *programs[2];
    const char *arguments[2];
};

static const struct interpreter interpreters[] = {
    {"python", "py", {NULL}, {"-u", "-c"}},
    {"bash", "sh", {"bash"}},
    {"sh", "sh", {"sh"}},
    {"shell", "sh", {"bash", "sh"}},
    {"pwsh", "ps1", {"pwsh"}, {"-NoProfile", "-NonInteractive"}},
};

struct command_runner {
    struct runner base;
    bool beside_kernel;
    json_t *pythons;
    const struct interpreter *interpreter;
    size_t attempt;
    struct code_file file;
    bool awaits_file;
    /* Lent while it runs. */
    const cellkeep_block *block;
    struct transcript *transcript;
};

static const struct interpreter *find_interpreter(const struct command_runner *self,
                                                  const char *language)
{
    for (size_t i = self->beside_kernel; i < COUNT(interpreters); i++)
        if (text_equals(interpreters[i].language, language))
            return &interpreters[i];
    return NULL;
}

static bool command_accepts(const struct runner *runner, const char *language)
{
    return find_interpreter((const struct command_runner *)runner, language);
}

static void command_foresee_python(struct runner *runner)
{
    python_select_first(runner->place, runner->options);
}

static void command_start(struct runner *runner)
{
    struct command_runner *self = (struct command_runner *)runner;
    struct place *place = runner->place;
    if (!self->beside_kernel) {
        json_decref(self->pythons);
        if (!(self->pythons = python_candidates(runner->options, &runner->error)))
            return;
        if (workspace_check_writable(place_workspace(place), &runner->error) != CELLKEEP_OK)
            return;
        if (json_array_size(self->pythons))
            python_select(place, json_string_value(json_array_get(self->pythons, 0)));
    }
    runner->phase = RUNNER_IDLE;
}

static void finish(struct command_runner *self)
{
    place_forget(self->base.place, &self->base.job);
    code_file_finish(&self->file, self->base.place);
    self->awaits_file = false;
    self->transcript = NULL;
    self->base.ending.state = self->beside_kernel ? CELLKEEP_STATE_KEPT : CELLKEEP_STATE_NONE;
    self->base.phase = RUNNER_IDLE;
}

static const char *program_to_try(const struct command_runner *self)
{
    if (self->interpreter == &interpreters[0])
        return json_string_value(json_array_get(self->pythons, self->attempt));
    return self->attempt < COUNT(interpreters->programs)
               ? self->interpreter->programs[self->attempt]
               : NULL;
}

static json_t *make_argv(const struct command_runner *self, const char *program)
{
    const struct interpreter *interpreter = self->interpreter;
    bool is_python = interpreter == &interpreters[0];
    json_t *argv = json_array();
    json_add_raw(argv, "%s", program);
    for (size_t i = 0; i < COUNT(interpreter->arguments) && interpreter->arguments[i]; i++)
        json_add_raw(argv, "%s", interpreter->arguments[i]);
    if (is_python)
        json_add_raw(argv, "%s", embedded_find("injected/run_file.py")->data);
    if (is_python || !self->file.is_missing)
        json_add_raw(argv, "%s/%s", place_folder(self->base.place, self->file.folder),
                     self->file.name);
    else
        json_add_raw(argv, "-c");
    if (self->file.is_missing)
        json_add_raw(argv, "%s", self->block->code);
    return argv;
}

static void spawn(struct command_runner *self)
{
    const struct interpreter *interpreter = self->interpreter;
    struct runner *runner = &self->base;
    const char *program = program_to_try(self);
    if (!program) {
        runner->ending.outcome = CELLKEEP_OUTCOME_UNSUPPORTED;
        runner->ending.exit_code = 1;
        snprintf(runner->ending.cause, sizeof runner->ending.cause,
                 "No interpreter for %s is installed %s.", interpreter->language,
                 place_traits(runner->place)->has_our_programs ? "on PATH" : "in the image");
        finish(self);
        return;
    }
    json_auto_t *argv = make_argv(self, program);
    json_auto_t *env = json_pack("[s]", "PYTHONUNBUFFERED=1");
    place_spawn(runner->place, &runner->job, WORK_FOLDER, argv, env);
}

static void fail_to_run(struct command_runner *self, const char *cause)
{
    struct ending *ending = &self->base.ending;
    ending->outcome = CELLKEEP_OUTCOME_ERROR;
    ending->exit_code = 1;
    snprintf(ending->cause, sizeof ending->cause, "%s.", cause);
    finish(self);
}

static void spawn_once_file_is_put(struct command_runner *self)
{
    struct runner *runner = &self->base;
    AUTO(cellkeep_error) *error = NULL;
    int failure;
    self->awaits_file = !workspace_has_put_files(place_workspace(runner->place), &failure);
    if (self->awaits_file)
        return;
    if (code_file_check(&self->file, runner->place, self->block, failure, &error) != CELLKEEP_OK) {
        fail_to_run(self, cellkeep_error_message(error));
        return;
    }
    if (!self->beside_kernel && !self->file.is_missing) {
        json_auto_t *path = json_sprintf(
            "%s/%s", place_folder_for_caller(runner->place, WORK_FOLDER), self->file.name);
        ending_set_field(&runner->ending, "code_file", path);
    }
    spawn(self);
}

static void command_run(struct runner *runner, const cellkeep_block *block,
                        struct transcript *transcript)
{
    struct command_runner *self = (struct command_runner *)runner;
    bool keep =
        !self->beside_kernel && cellkeep_options_flag(runner->options, CELLKEEP_OPTION_KEEP_CODE);
    self->interpreter = find_interpreter(self, block->language);
    self->attempt = 0;
    self->block = block;
    self->transcript = transcript;
    runner->phase = RUNNER_BUSY;
    if (code_file_put(&self->file, runner->place, self->beside_kernel ? RUN_FOLDER : WORK_FOLDER,
                      block, self->interpreter->suffix, keep))
        spawn_once_file_is_put(self);
    else
        fail_to_run(self, "Out of memory");
}

static void command_advance(struct runner *runner)
{
    struct command_runner *self = (struct command_runner *)runner;
    struct ending *ending = &runner->ending;
    const struct job *job = &runner->job;
    if (self->awaits_file)
        spawn_once_file_is_put(self);
    if (runner->phase != RUNNER_BUSY || self->awaits_file || job->phase == JOB_RUNNING)
        return;
    if (job->phase == JOB_NO_PROGRAM &&
        (job->value == ENOENT || job->value == ENOTDIR || job->value == EACCES)) {
        self->attempt++;
        spawn(self);
        return;
    }
    if (job->phase == JOB_NO_PROGRAM || job->phase == JOB_NO_FOLDER) {
        char room[96];
        ending->outcome = CELLKEEP_OUTCOME_ERROR;
        ending->exit_code = 1;
        snprintf(ending->cause, sizeof ending->cause, "Cannot %s: %s.",
                 job->phase == JOB_NO_FOLDER ? "enter the work directory" : "start the interpreter",
                 strerror_r(job->value, room, sizeof room));
    } else if (job->phase == JOB_EXITED && WIFEXITED(job->value)) {
        ending->exit_code = WEXITSTATUS(job->value);
        ending->outcome = ending->exit_code ? CELLKEEP_OUTCOME_ERROR : CELLKEEP_OUTCOME_OK;
        if (self->interpreter == &interpreters[0] &&
            (ending->exit_code == 1 || ending->exit_code == 128 + SIGINT))
            transcript_adopt_traceback(self->transcript);
    } else {
        ending_set_job_death(ending, "process", runner);
    }
    finish(self);
}

static void command_interrupt(struct runner *runner)
{
    struct command_runner *self = (struct command_runner *)runner;
    if (self->awaits_file)
        finish(self);
    else
        runner_signal(runner, STOP_INTERRUPT);
}

static void command_kill(struct runner *runner)
{
    runner_signal(runner, STOP_KILL);
}

static void command_abandon(struct runner *runner)
{
    if (runner->phase == RUNNER_BUSY) {
        command_kill(runner);
        ending_set_death(&runner->ending, "process", SIGKILL, 0);
        finish((struct command_runner *)runner);
    }
    runner->phase = RUNNER_DOWN;
}

static void command_free(struct runner *runner)
{
    json_decref(((struct command_runner *)runner)->pythons);
    free(runner);
}

static void take_output(void *owner, bool is_stderr, const char *data, size_t size)
{
    transcript_write(((struct command_runner *)owner)->transcript, is_stderr, data, size);
}

static const struct runner_ops ops = {
    .name = "command",
    .foresee_python = command_foresee_python,
    .start = command_start,
    .advance = command_advance,
    .accepts = command_accepts,
    .run = command_run,
    .interrupt = command_interrupt,
    .kill = command_kill,
    .abandon = command_abandon,
    .stop = command_abandon,
    .free = command_free,
};

struct runner *command_runner_new(struct runner_context context, bool beside_kernel)
{
    struct command_runner *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    runner_init(&self->base, &ops, context);
    self->beside_kernel = beside_kernel;
    self->base.job = (struct job){.on_output = take_output, .owner = self};
    return &self->base;
}
