/* What some operations do for others. */
#pragma once

#include "executors/core/executor.h"

/* stop.c. Call in each round. True when nothing is left. */
bool stop_take_down(cellkeep_executor *executor);

/* fork.c. With `fresh`, the fork is for a pool: it has its own folders and random seeds. */
cellkeep_status fork_begin(cellkeep_executor *executor, const cellkeep_fork_options *options,
                           bool fresh, cellkeep_error **error);
/* One with the source's options and tool servers. */
cellkeep_executor *fork_new_executor(const cellkeep_executor *source, bool is_isolated,
                                     cellkeep_error **error);
/* Call in each round, once the fork's start has begun. */
enum readiness fork_await_start(cellkeep_executor *executor, cellkeep_executor *fork, bool now);
/* Goes on stopping a fork that failed. True if none is left. */
bool fork_clear_away(cellkeep_executor *executor);

/* history.c and rollback.c, for two kinds of query. The second takes over `query`. */
cellkeep_status history_begin(cellkeep_executor *executor, cellkeep_error **error);
cellkeep_status rollback_begin(cellkeep_executor *executor, struct query *query,
                               cellkeep_error **error);

/* resume.c. The last step of a start, whose state it makes and saving_free frees. Call it in each
 * round, once the kernel is up, until it has ended. */
enum readiness resume_at_start(cellkeep_executor *executor, bool now);
void resume_tell(cellkeep_executor *executor, struct buffer *note);
