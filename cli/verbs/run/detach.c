#include "cli/verbs/run/detach.h"

#include "cli/drivers/client.h"
#include "cli/report.h"
#include "support/json.h"

cellkeep_status detach_check(const struct arguments *arguments, cellkeep_error **error)
{
    if (!arguments_have(arguments, "session"))
        return fail(error, CELLKEEP_INVALID,
                    "--detach needs --session NAME; 'cellkeep session start NAME' makes one");
    if (arguments_have(arguments, "notebook"))
        return fail(error, CELLKEEP_INVALID,
                    "--notebook does not go with --detach; use 'cellkeep session export' later");
    if (arguments_have(arguments, "allow-input"))
        return fail(error, CELLKEEP_INVALID,
                    "--allow-input does not go with --detach: nobody could answer");
    return CELLKEEP_OK;
}

cellkeep_status detach_steps(struct driver *driver, const struct plan *plan, bool keep_going,
                             cellkeep_error **error)
{
    json_auto_t *latest = NULL;
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->is_skipped)
            continue;
        const char *after = keep_going ? NULL : json_text_or(latest, "handle", NULL);
        json_t *answer = client_detach(driver, step->block, after, step_may_fail(step), error);
        if (!answer)
            return CELLKEEP_UNAVAILABLE;
        json_decref(latest);
        latest = answer;
        if (driver->view->json)
            print_json(answer);
        else
            print_format("%s\n", json_text_or(answer, "handle", ""));
    }
    return CELLKEEP_OK;
}
