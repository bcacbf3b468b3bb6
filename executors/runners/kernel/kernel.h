/* Runs blocks in a Jupyter kernel: one of its own, a fork of another, or one that it attaches to.
 */
#pragma once

#include "executors/runners/runner.h"

/* NULL when out of memory. */
struct runner *kernel_runner_new(struct place *place);

/* The rest take only a runner made above. */

bool kernel_has_checkpoints(const struct runner *runner);
/* Sets "kernelspec" and "language_info". */
void kernel_describe(const struct runner *runner, json_t *description);
/* NULL is end of file. False if the kernel is not waiting for input. */
bool kernel_send_input(struct runner *runner, const char *line);

/* Like running a block, for another shell request. It takes over `content`. */
void kernel_ask(struct runner *runner, const char *type, json_t *content);
/* The reply's content, lent, once the runner is no longer busy; NULL if none came. */
json_t *kernel_answer(const struct runner *runner);

/* Readies a runner that is down to take up a fork of `source` at its next start, and lends the
 * path, as `source` sees it, of the connection file that the fork must serve. */
const char *kernel_expect_fork(struct runner *runner, const struct runner *source,
                               cellkeep_error **error);
