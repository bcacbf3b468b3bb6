#include "cli/report.h"
#include "cli/run/plan.h"
#include "cli/runner.h"
#include "cli/signals.h"
#include "cli/verbs.h"
#include "support/handles.h"

#include <stdint.h>

static const struct flag flags[] = {
    {"code", "CODE", "one block; repeatable", 'c'},
    {"language", "LANG", "for the -c blocks after it, and for untagged fences", 'l'},
    {"keep-going", NULL, "go on after a block fails"},
    {"json", NULL, "print one JSON object a line, as each block ends"},
    {0},
};

static const struct usage usage = {
    .synopsis = "run [OPTIONS] [FILE...]",
    .about = "Runs blocks in order, all in one session. A FILE is Markdown (.md, or - for stdin),\n"
             "a notebook (.ipynb), or else a script, which is cut at \"# %%\".",
    .flags = flags,
    .executor_flags = true,
    .most_operands = SIZE_MAX,
};

static bool is_skipped(struct runner *runner, const struct step *step)
{
    const char *language = cellkeep_block_language(step->block);
    if (!step->is_fence || (language && runner->can_run(runner, language)))
        return false;
    if (language)
        report_notice("%s:%zu: skipped a block of %s, which cannot run here", step->file,
                      step->line, language);
    else
        report_notice("%s:%zu: skipped a block with no language; -l gives it one", step->file,
                      step->line);
    return true;
}

static int run_plan(struct runner *runner, const struct plan *plan, bool keep_going)
{
    int code = 0;
    bool ran = false;
    for (size_t i = 0; i < plan->count && !signals_stopping() && (!code || keep_going); i++) {
        if (is_skipped(runner, &plan->steps[i]))
            continue;
        ran = true;
        AUTO(cellkeep_error) *error = NULL;
        AUTO(cellkeep_result) *result = runner->execute(runner, plan->steps[i].block, &error);
        if (!result)
            return report_error(error);
        view_result(runner->view, result);
        code = code ? code : cellkeep_result_exit_code(result);
    }
    return ran || signals_stopping() ? code : report_usage("found no block that can run here");
}

int verb_run(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    AUTO_PLAN plan;
    if (plan_read(&plan, &arguments, &error))
        return report_error(error);
    signals_catch();
    AUTO_VIEW view = view_new(arguments_have(&arguments, "json"));
    AUTO(runner) *runner = runner_start(arguments.options, &view, &error);
    if (!runner)
        return report_error(error);
    return run_plan(runner, &plan, arguments_have(&arguments, "keep-going"));
}
