/* The making of a clean report. operation.c has the order of the parts, which run on a thread. */
#pragma once

#include "filetree/rules/file_rules.h"
#include "formats/notebook/notebook.h"

struct report {
    /* The caller's. */
    cellkeep_notebook *notebook;
    bool verifies;

    /* What the session is like. The first is NULL if it is not started. */
    char *work_dir, *inner_work_dir;
    /* A folder that goes with the session. */
    char *private_folder;
    char *python, *image;
    cellkeep_options *options;
    struct file_rules rules;
    /* Readable once the report is cancelled. */
    int cancel_bell;

    /* The answer, as cellkeep.h describes it. */
    json_t *answer;
    /* As keys: what the report's steps wrote or created, and what any of the session's created. */
    json_t *written, *created;
    /* By the id of each step's cell, its STEP_FACTS. */
    json_t *facts;
    /* For lack of room in the replay's copy. */
    size_t files_not_copied;
};

/* operation.c */
cellkeep_status report_check_cancel(const struct report *report, cellkeep_error **error);

/* cleaning.c: leaves only the path to the present state, and gathers what its steps used. */
cellkeep_status report_clean(struct report *report, cellkeep_error **error);

/* files.c: gives large inputs their checksums, and marks those that have changed since. */
cellkeep_status report_check_inputs(struct report *report, cellkeep_error **error);
/* Fills `copy` with the work directory, less what the steps made and what code may not read. */
cellkeep_status report_copy_files(struct report *report, const char *copy, cellkeep_error **error);

/* replaying.c: sets "verified" and "differences". */
cellkeep_status report_verify(struct report *report, cellkeep_error **error);

/* comparing.c: a cell's outputs, and the name that its code had for the work directory. */
struct shown {
    const json_t *outputs;
    const char *work_dir;
};
/* NULL if they agree. Else "difference", a phrase, and for text the first lines that differ as
 * "recorded" and "replayed". */
json_t *report_compare(struct shown recorded, struct shown replayed);
/* Appends the text with `new` in the place of each path that is `old` or leads into it. */
void report_move_paths(struct buffer *out, const char *text, const char *old, const char *new);

/* wording.c: adds the closing cell, and "note". */
cellkeep_status report_conclude(struct report *report, cellkeep_error **error);
