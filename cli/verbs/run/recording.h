/* The notebook that -o saves. Without -o, each of these does nothing. */
#pragma once

#include "cli/drivers/driver.h"
#include "cli/verbs/run/plan.h"

struct recording {
    const char *path;
    const cellkeep_options *options;
    int folder;
    /* The first input's, or else `own`. */
    cellkeep_notebook *notebook;
    cellkeep_notebook *own;
    struct driver *driver;
    /* The run goes on after a failure, and the cells are all ours to tag for a replay. */
    bool tags_cells;
    /* How many cells the tagging has inserted. */
    size_t inserted;
    /* The code of --preload, or NULL. */
    const char *preload;
    bool is_unsaved;
    bool has_warned;
    int64_t next_save;
};

#define AUTO_RECORDING CLEANUP(recording_free) struct recording

/* Checks the destination, and lifts the cap on outputs among the options. */
cellkeep_status recording_open(struct recording *recording, const struct arguments *arguments,
                               cellkeep_error **error);
void recording_free(struct recording *recording);
/* Gives each step a cell, and saves for the first time. */
cellkeep_status recording_begin(struct recording *recording, struct plan *plan,
                                struct driver *driver, cellkeep_error **error);
/* The result is saved soon, while the next block runs. */
cellkeep_status recording_add(struct recording *recording, const struct step *step,
                              const cellkeep_result *result, cellkeep_error **error);
/* For a run that has ended well without the steps from `first` on: their old outputs go. */
cellkeep_status recording_clear_from(struct recording *recording, const struct plan *plan,
                                     size_t first, cellkeep_error **error);
cellkeep_status recording_save(struct recording *recording, cellkeep_error **error);
