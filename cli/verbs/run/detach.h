/* `run --detach`: handing blocks to a named session, and not waiting for them. */
#pragma once

#include "cli/drivers/driver.h"
#include "cli/verbs/run/plan.h"

/* Refuses flags that do not go with it. */
cellkeep_status detach_check(const struct arguments *arguments, cellkeep_error **error);
/* Prints a handle for each step that is not skipped. `driver` has joined a session. */
cellkeep_status detach_steps(struct driver *driver, const struct plan *plan, bool keep_going,
                             cellkeep_error **error);
