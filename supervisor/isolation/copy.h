/* Measuring and copying one of the source's folders, as its code sees it. No link is followed. */
#pragma once

#include "supervisor/isolation/plan.h"

#include <stdint.h>

struct copying {
    const struct plan *plan;
    /* A folder of files that never change, each under a name that tells which version of which file
     * it is. Copies are then links to those. Or -1. */
    int versions;

    /* Sums over all that it has met. The first changes whenever any of that does. */
    uint64_t fingerprint;
    uint64_t entries, bytes;
};

/* Copies what is at `path` to `name` in `folder`, or with a folder of -1 only adds to the sums. */
void copy_path(struct copying *copying, const char *path, int folder, const char *name);
