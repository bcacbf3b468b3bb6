/* The folders of --undo-dir that have what undos displaced, and their expiry. Beside each is a list
 * of what cellkeep put into it. Nothing is removed unless it is still as its list says. */
#pragma once

#include <stdint.h>

struct kept_folders {
    const char *undo_dir;
    const char *work_dir;
    /* In bytes, for the folders of this work directory, and for all. */
    uint64_t own_limit, whole_limit;
    /* The name of one that an undo has just filled, or empty. */
    const char *newest;
    /* The outcome: a sentence on what was removed, or NULL. To be freed. */
    char *news;
};

/* Lists the newest, and removes those that are too old or, oldest first, over a limit. It blocks.
 */
void kept_folders_trim(struct kept_folders *folders);
