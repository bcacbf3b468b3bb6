/* What a sandbox is given, and what is kept from it. */
#pragma once

#include "executors/places/internal.h"
#include "executors/places/sandbox/mounts.h"
#include "executors/places/sandbox/programs.h"

#define SANDBOX_RUN_DIR "/run/cellkeep"
/* For what has no path of the caller's to be at. */
#define SANDBOX_OWN_DIR "/run/sandbox"

struct layout {
    struct mounts mounts;
    /* The place's, in which the sandbox's own folders are made. */
    const char *private_folder;
    /* As code sees it. */
    char *home;
};

cellkeep_status layout_make(struct layout *layout, struct place *place,
                            const struct programs *programs, cellkeep_error **error);
void layout_free(struct layout *layout);
/* Makes a folder that code sees at `path`, and returns its path here, or NULL. It is new at each
 * opening, so nothing is planted where bubblewrap makes mount points. */
char *layout_add_folder(struct layout *layout, const char *path);
