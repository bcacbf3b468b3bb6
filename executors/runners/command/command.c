#include "executors/runners/command/command.h"

#include "executors/runners/command/code_file.h"
#include "executors/runners/python.h"
#include "support/embedded.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

struct interpreter {
    const char *language;
    const char *suffix;
    /* Tried in turn. Python's are found at the start. */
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

static void command_start(struct runner *runner)
{
    struct command_runner *self = (struct command_runner *)runner;
    struct place *place = runner->place;
    if (!self->beside_kernel) {
        json_decref(self->pythons);
        if (!(self->pythons = python_candidates(place->options, &runner->error)))
            return;
        if (access(place->work_dir, W_OK) < 0) {
            fail_errno(&runner->error, CELLKEEP_INVALID, "cannot write to the work directory %s",
                       place->work_dir);
            return;
        }
        if (json_array_size(self->pythons))
            python_select(place, json_string_value(json_array_get(self->pythons, 0)));
    }
    runner->phase = RUNNER_IDLE;
}

static const char *file_root(const struct command_runner *self, bool inner)
{
    const struct place *place = self->base.place;
    if (self->beside_kernel)
        return inner ? place->inner_run_dir : place->run_dir;
    return inner ? place->inner_work_dir : place->work_dir;
}

static void finish(struct command_runner *self)
{
    link_forget(&self->base.place->link, &self->base.job);
    code_file_finish(&self->file, file_root(self, false));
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
        json_add_raw(argv, "%s", embedded_find("command/run_file.py")->data);
    if (is_python || !self->file.is_missing)
        json_add_raw(argv, "%s/%s", file_root(self, true), self->file.name);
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
                 runner->place->container ? "in the image" : "on PATH");
        finish(self);
        return;
    }
    json_auto_t *argv = make_argv(self, program);
    json_auto_t *env = json_pack("[s]", "PYTHONUNBUFFERED=1");
    place_spawn(runner->place, &runner->job, true, argv, env);
}

static void command_run(struct runner *runner, const cellkeep_block *block,
                        struct transcript *transcript)
{
    struct command_runner *self = (struct command_runner *)runner;
    const char *root = file_root(self, false);
    bool keep = !self->beside_kernel &&
                cellkeep_options_flag(runner->place->options, CELLKEEP_OPTION_KEEP_CODE);
    AUTO(cellkeep_error) *error = NULL;
    self->interpreter = find_interpreter(self, block->language);
    self->attempt = 0;
    self->block = block;
    self->transcript = transcript;
    runner->phase = RUNNER_BUSY;
    folder_make(root, 0777);
    if (code_file_write(&self->file, root, file_root(self, true), block, self->interpreter->suffix,
                        !self->beside_kernel, keep, &error) != CELLKEEP_OK) {
        runner->ending.outcome = CELLKEEP_OUTCOME_ERROR;
        runner->ending.exit_code = 1;
        snprintf(runner->ending.cause, sizeof runner->ending.cause, "%s.",
                 cellkeep_error_message(error));
        finish(self);
        return;
    }
    json_auto_t *path = json_sprintf("%s/%s", root, self->file.name);
    if (!self->beside_kernel && !self->file.is_missing)
        ending_set_field(&runner->ending, "code_file", path);
    if (!self->beside_kernel && self->file.temporary && path)
        place_discard_later(runner->place, json_string_value(path));
    spawn(self);
}

static void command_advance(struct runner *runner)
{
    struct command_runner *self = (struct command_runner *)runner;
    struct ending *ending = &runner->ending;
    const struct job *job = &runner->job;
    if (runner->phase != RUNNER_BUSY || job->phase == JOB_RUNNING)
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
    runner_request(runner, REQUEST_INTERRUPT);
}

static void command_kill(struct runner *runner)
{
    runner_request(runner, REQUEST_KILL);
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

struct runner *command_runner_new(struct place *place, bool beside_kernel)
{
    static const struct runner_ops ops = {
        command_start, command_advance, command_accepts, command_run,  command_interrupt,
        command_kill,  command_abandon, command_abandon, command_free,
    };
    struct command_runner *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    runner_init(&self->base, &ops, place);
    self->beside_kernel = beside_kernel;
    self->base.job = (struct job){.on_output = take_output, .owner = self};
    return &self->base;
}
