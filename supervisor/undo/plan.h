/* An undo, as a list of what each path is to become. It needs nothing but the disk and a store, and
 * can be carried out again from any point. So it is written to the store first, and whoever finds
 * it there after a kill finishes it. */
#pragma once

#include "filetree/entry.h"

#include <sys/stat.h>

struct step {
    enum entry_kind kind;
    struct stat status;
    /* The number of a file's copy. */
    uint64_t copy;
    /* Why it is left as it is. */
    int failure;
    /* Lent. `other` is a link's target, another name for a file to share, or empty. */
    const char *path;
    const char *other;

    /* The rest is for plan_carry_out. The version that is safe to destroy, since it is kept. */
    uint64_t kept_version;
    bool has_content;
    bool has_changed;
};

struct plan {
    const char *work_dir;
    int root;
    int store;
    /* Made only if something is displaced. NULL for a fork's copy, of which nothing need be kept,
     * and which nobody finishes after a kill. */
    const char *kept_dir;
    /* Sorted by path. */
    struct step *steps;
    size_t count;
};

/* Reports what became of each step. Returns an errno if nothing could be done. */
int plan_carry_out(struct plan *plan);
/* For copies_clear_abandoned. `data` is a plan with just a work directory. A store whose undo is of
 * another work directory keeps the copies which that needs, until it expires or the folder is gone.
 */
bool plan_finish_abandoned(int store, void *data);
int plan_compare_paths(const void *left, const void *right);
