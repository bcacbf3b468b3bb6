/* Keeping the caller's work directory and the far one alike, where they are two. */
#pragma once

#include "executors/workspace/ledger.h"
#include "filetree/tree.h"

/* In one go, either way. */
#define MAX_COPIED_BYTES ((uint64_t)4 << 30)

struct mirror {
    struct ledger *ledger;
    /* Of the work directory here. */
    struct tree *tree;
    /* By enum side: changes there may have been dropped, so the next walk is of everything. */
    bool needs_whole_walk[2];
    /* The ledger's, when the far end was asked for its changes. */
    unsigned generation;
    /* What was accepted once goes into a new place too, however it has grown. */
    bool is_refilling;
    /* What an undo displaced there has not come here, so the next copy back destroys no file. */
    bool replaces_nothing;

    /* Since the last result: what was not copied as it is, as [{"path", "problem"}]; sentences on
     * the first losses among that; and lines on the first of the rest. */
    json_t *problems;
    size_t loss_count, omission_count;
    struct buffer losses, omissions;
};

/* NULL when out of memory. */
struct mirror *mirror_new(const char *work_dir);
void mirror_free(struct mirror *mirror);

enum problem {
    /* Something that holds no data, or that its owner has closed to reading. */
    PROBLEM_OMISSION,
    /* The two ends differ in a way that matters. The block's note says so. */
    PROBLEM_LOSS,
};

/* The phrase follows the path, as in "was not copied in". */
PRINTF(4)
void mirror_tell(struct mirror *mirror, enum problem problem, const char *path, const char *format,
                 ...);
/* For ENTRY_OTHER and ENTRY_FAILED. `way` is "in" or "back". */
void mirror_tell_unreadable(struct mirror *mirror, const struct file_entry *entry, const char *way);
/* Sets "copy_problems", and adds to the note. */
void mirror_take_problems(struct mirror *mirror, json_t *result, struct buffer *note);
/* Whether a link with this path and target would lead out of the work directory here. */
bool link_leads_outside(const char *work_dir, const struct file_entry *link);

/* copy_in.c and copy_back.c: work for transfers. The second reads the answer to TRANSFER_SCAN. */
cellkeep_status copy_in(struct transfer *transfer, cellkeep_error **error);
cellkeep_status copy_back(struct transfer *transfer, cellkeep_error **error);
