/* What some operations do for others. */
#pragma once

#include "executors/core/executor.h"

/* stop.c. Call in each round. True when nothing is left. */
bool stop_take_down(cellkeep_executor *executor);

/* fork.c. With `fresh`, the fork is for a pool: it has its own folders and random seeds. */
cellkeep_status fork_begin(cellkeep_executor *executor, const cellkeep_fork_options *options,
                           bool fresh, cellkeep_error **error);
/* Goes on stopping a fork that failed. True if none is left. */
bool fork_clear_away(cellkeep_executor *executor);

/* history.c and rollback.c, for two kinds of query. The second takes over `query`. */
cellkeep_status history_begin(cellkeep_executor *executor, cellkeep_error **error);
cellkeep_status rollback_begin(cellkeep_executor *executor, struct query *query,
                               cellkeep_error **error);

/* save.c. The state of a save that has the work directory, for another operation to advance. */
struct saving *save_prepare_whole(cellkeep_executor *executor, const char *path,
                                  cellkeep_error **error);

/* resume.c. The last step of a start, whose state it makes and saving_free frees. Call it in each
 * round, once the kernel is up, until it has ended. */
enum readiness resume_at_start(cellkeep_executor *executor, bool now);
void resume_tell(cellkeep_executor *executor, struct buffer *note);
