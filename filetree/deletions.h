/* Which files a block deleted. An event does not say whether a name was a file, nor what a folder
 * held that was moved away, so the files are remembered. Folders' paths are as in changes.c. */
#pragma once

#include "support/buffer.h"

struct deletions {
    /* Search trees by path. */
    void *present, *deleted;
    size_t count;
    /* Some file is not remembered; and such a file may have been deleted in this block. */
    bool has_forgotten, has_missed;
};

/* A regular file is there now. */
void deletions_see(struct deletions *deletions, const char *folder, const char *name);
/* The file is gone, or all files below the folder are, unless they are seen again. */
void deletions_lose(struct deletions *deletions, const char *folder, const char *name,
                    bool is_folder);
/* Whether the file, or any file below the folder, is there or has been since the block began. */
bool deletions_has_seen(const struct deletions *deletions, const char *folder, const char *name,
                        bool is_folder);
void deletions_begin_block(struct deletions *deletions);
/* As noted_list. */
bool deletions_list(const struct deletions *deletions, size_t most, struct buffer *paths);
void deletions_free(struct deletions *deletions);
