/* The two paths of `session put` and `session get`, as the session's server needs them. */
#pragma once

#include "support/error.h"

struct session_paths {
    /* In the work directory. */
    char *path;
    /* Absolute, since the server has a current folder of its own. */
    char *file;
};

void session_paths_free(struct session_paths *paths);
/* In both, a destination that is NULL or names a folder gets the source's name. */
cellkeep_status session_paths_for_put(struct session_paths *paths, const char *file,
                                      const char *path, cellkeep_error **error);
cellkeep_status session_paths_for_get(struct session_paths *paths, const char *path,
                                      const char *file, cellkeep_error **error);
