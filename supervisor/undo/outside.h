/* Changes that are not the blocks' to take back: those made between blocks, and commits. Each
 * becomes a part of every mark, as if it had been made before that was set. */
#pragma once

#include "supervisor/undo/history.h"

enum period {
    DURING_BLOCK,
    BETWEEN_BLOCKS,
};

/* Finds them among what has been scanned since the next block's mark was set. */
void outside_find(int root, enum period period);
/* Gives the marks the present state of each that has been found. */
void outside_add_to_marks(void);
/* Further changes to those paths are judged anew. */
void outside_forget(void);
/* Reports those that a rewind to the mark leaves. */
void outside_report(const struct mark_of_files *mark);
