/* The work directory of a fork that has its own copy of the files. It is in the run folder, the one
 * other folder that every kind of place has, and goes when the fork stops. */
#pragma once

#include "executors/link/job.h"
#include "support/buffer.h"
#include "support/task.h"

struct workspace;

struct fork_folder {
    /* On this machine; NULL for any other place. */
    char *path;
    int fd;
    struct task removal;
};

/* Makes it, and sets the caller's name for it. `inner` is what code will call it, to be freed. */
cellkeep_status fork_folder_make(struct workspace *workspace, const struct workspace *source,
                                 char **inner, cellkeep_error **error);
/* Call it until it is true. */
bool fork_folder_remove(struct workspace *workspace);
