#include "executors/runners/runner.h"

#include "support/json.h"
#include "support/text.h"

#include <stdio.h>
#include <sys/wait.h>

#define MAX_PIDS 1024

void runner_init(struct runner *runner, const struct runner_ops *ops, struct runner_context context)
{
    *runner = (struct runner){.ops = ops,
                              .place = context.place,
                              .loop = context.loop,
                              .events = context.events,
                              .options = context.options,
                              .language = "python",
                              .pids = BUFFER(MAX_PIDS * sizeof(int32_t)),
                              .log = BUFFER(4 * KIB),
                              .earlier = EARLIER_OUTPUT};
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    runner->ops->abandon(runner);
    cellkeep_error_free(runner->error);
    json_decref(runner->tools);
    json_decref(runner->leaves);
    json_decref(TAKE(runner->held_steps));
    buffer_free(&runner->pids);
    buffer_free(&runner->log);
    ending_clear(&runner->ending);
    ending_clear(&runner->before);
    earlier_output_clear(&runner->earlier);
    runner->ops->free(runner);
}

void runner_signal(struct runner *runner, enum stop_action action)
{
    place_stop(runner->place, &runner->job, action, clock_now() - runner->began_at, &runner->pids);
}

cellkeep_state runner_untouched_state(const struct runner *runner)
{
    return runner->ops->state ? CELLKEEP_STATE_KEPT : CELLKEEP_STATE_NONE;
}

void ending_clear(struct ending *ending)
{
    json_decref(ending->fields);
    *ending = (struct ending){0};
}

void ending_set_field(struct ending *ending, const char *name, json_t *value)
{
    if (!ending->fields)
        ending->fields = json_object();
    json_object_set(ending->fields, name, value);
}

void ending_set_not_restored(struct ending *ending, const json_t *phrases)
{
    json_auto_t *missing = json_array();
    size_t index;
    json_t *phrase;
    json_array_foreach(phrases, index, phrase)
        if (json_is_text(phrase) && json_string_length(phrase) < 4 * KIB && index < 100)
            json_array_append(missing, phrase);
    ending_set_field(ending, "not_restored", missing);
}

void ending_set_death(struct ending *ending, const char *subject, int signal, int code)
{
    char end[64];
    describe_end(end, sizeof end, signal, code);
    snprintf(ending->cause, sizeof ending->cause, "The %s %s.", subject, end);
    ending->outcome = CELLKEEP_OUTCOME_DIED;
    ending->signal = signal;
    ending->exit_code = signal ? 128 + signal : code ? code : 1;
}

void ending_set_job_death(struct ending *ending, const char *subject, const struct runner *runner)
{
    int status = runner->job.value;
    if (runner->job.phase == JOB_EXITED)
        ending_set_death(ending, subject, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                         WEXITSTATUS(status));
    else
        ending_set_death(ending, subject, SIGKILL, 0);
    const char *loss = place_explain_loss(runner->place);
    if (runner->job.phase != JOB_EXITED && loss)
        snprintf(ending->cause, sizeof ending->cause, "The %.*s, and the %s ended with it.",
                 (int)text_whole_size(loss, strnlen(loss, 200)), loss, subject);
    else if (runner->job.phase != JOB_EXITED)
        snprintf(ending->cause, sizeof ending->cause, "The %s ended, and the %s with it.",
                 place_traits(runner->place)->lifeline, subject);
}
