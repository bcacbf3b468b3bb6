/* A kernel that ended before it was ready: what to try next, or what to tell the user. */
#include "executors/runners/kernel/launch.h"
#include "executors/runners/python.h"
#include "kernel_client/kernelspec.h"
#include "support/json.h"
#include "support/text.h"

#include <sys/wait.h>

/* Both Python kernels exit with this in an interpreter that lacks what they need. */
#define EXIT_NO_KERNEL 78
#define WAIT_FOR_SOCKETS (10 * SECOND)

static cellkeep_status explain_missing(const struct launch *launch, const struct runner *runner,
                                       cellkeep_error **error)
{
    const struct place *place = runner->place;
    const char *first = json_string_value(json_array_get(launch->pythons, 0));
    const char *gap = runner->log.size ? "\n" : "", *log = buffer_text(&runner->log);
    if (!place_traits(place)->has_our_programs)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the image %s has no Python with ipykernel; add `RUN pip install ipykernel` to "
                    "it, leave out --image, or use --executor command%s%s",
                    place_image(place), gap, log);
    if (python_is_chosen(runner->options) && json_array_size(launch->pythons) == 1)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "%s has no Jupyter kernel; install one with `%s -m pip install ipykernel`%s%s",
                    first, first, gap, log);
    return fail(error, CELLKEEP_UNAVAILABLE,
                "no Python on PATH has a Jupyter kernel; install one with `%s -m pip install "
                "ipykernel` or `apt install python3-ipykernel`, or name another with --python%s%s",
                first, gap, log);
}

/* Unix sockets keep other users out, but Jupyter's default is ports, and some kernels know nothing
 * else. No kernelspec says which, so it is found by trying. */
static bool may_need_ports(const struct launch *launch)
{
    return launch->spec && !launch->needs_ports && !kernelspec_is_plain_ipykernel(launch->spec);
}

int64_t launch_patience(const struct launch *launch, const struct runner *runner)
{
    if (!may_need_ports(launch) ||
        cellkeep_options_is_set(runner->options, CELLKEEP_OPTION_TRANSPORT))
        return 0;
    double half =
        cellkeep_options_number(runner->options, CELLKEEP_OPTION_START_TIMEOUT) * SECOND / 2;
    return half >= 1 && half < WAIT_FOR_SOCKETS ? (int64_t)half : WAIT_FOR_SOCKETS;
}

void launch_use_ports(struct launch *launch)
{
    launch->needs_ports = true;
    launch->enters_late = false;
}

static char *suggest_remedy(const struct launch *launch, const struct runner *runner)
{
    if (!launch->spec)
        return text_format("`%s -m pip install --force-reinstall ipykernel` may mend it",
                           launch_python(launch));
    if (runner->job.phase == JOB_EXITED && may_need_ports(launch) &&
        text_equals(cellkeep_options_text(runner->options, CELLKEEP_OPTION_TRANSPORT), "ipc"))
        return strdup("it may not know Unix sockets, so leave out --transport ipc");
    return text_format("mend %s/kernel.json or install that kernel again",
                       json_text_or(launch->spec, "resource_dir", ""));
}

static cellkeep_status explain_death(const struct launch *launch, const struct runner *runner,
                                     cellkeep_error **error)
{
    const struct job *job = &runner->job;
    const char *program = launch->spec ? launch_spec_program(launch) : launch_python(launch);
    AUTO_FREE char *remedy = suggest_remedy(launch, runner);
    const char *gap = runner->log.size ? "\n" : "", *log = buffer_text(&runner->log);
    char room[96];
    if (!remedy)
        return fail_memory(error);
    if (job->phase == JOB_NO_FOLDER)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the kernel cannot enter the work directory %s: %s",
                    place_folder_for_caller(runner->place, WORK_FOLDER),
                    strerror_r(job->value, room, sizeof room));
    if (job->phase == JOB_NO_PROGRAM)
        return fail(error, CELLKEEP_UNAVAILABLE, "cannot run %s (%s); %s", program,
                    strerror_r(job->value, room, sizeof room), remedy);
    if (job->phase == JOB_LOST && place_explain_loss(runner->place))
        return fail(error, CELLKEEP_UNAVAILABLE, "the %s while the kernel was starting",
                    place_explain_loss(runner->place));
    if (job->phase == JOB_LOST)
        return fail(
            error, CELLKEEP_UNAVAILABLE,
            "the %s ended, and the kernel with it while starting; it may need more memory%s%s",
            place_traits(runner->place)->lifeline, gap, log);
    int signal = WIFSIGNALED(job->value) ? WTERMSIG(job->value) : 0;
    describe_end(room, sizeof room, signal, WEXITSTATUS(job->value));
    return fail(error, CELLKEEP_UNAVAILABLE, "the kernel %s while starting; %s%s%s", room,
                signal == SIGKILL ? "it may need more memory" : remedy, gap, log);
}

cellkeep_status launch_retry(struct launch *launch, const struct runner *runner,
                             cellkeep_error **error)
{
    const struct job *job = &runner->job;
    int code = job->phase == JOB_EXITED && WIFEXITED(job->value) ? WEXITSTATUS(job->value) : -1;
    /* 127 is from a version manager's shim, or a shell, that has no such interpreter. */
    bool no_interpreter = job->phase == JOB_NO_PROGRAM || code == 127;
    /* It reads .Rprofile, .Renviron and .RData where it starts, which projects rely on. */
    if (launch_is_r(launch) && job->phase == JOB_EXITED && !launch->enters_late) {
        launch->enters_late = true;
        return CELLKEEP_OK;
    }
    if (job->phase == JOB_EXITED && launch_patience(launch, runner)) {
        launch_use_ports(launch);
        return CELLKEEP_OK;
    }
    if (launch->spec || job->phase == JOB_LOST || job->phase == JOB_NO_FOLDER)
        return explain_death(launch, runner, error);
    if (launch->kind == LAUNCH_BUNDLED && !no_interpreter && code >= 0) {
        launch->kind = LAUNCH_STOCK;
        return CELLKEEP_OK;
    }
    if (!no_interpreter && code != EXIT_NO_KERNEL)
        return explain_death(launch, runner, error);
    if (launch->python + 1 >= json_array_size(launch->pythons))
        return explain_missing(launch, runner, error);
    launch->python++;
    if (!cellkeep_options_is_set(runner->options, CELLKEEP_OPTION_KERNEL))
        launch->kind = LAUNCH_BUNDLED;
    return CELLKEEP_OK;
}
