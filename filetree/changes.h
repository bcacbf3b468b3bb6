/* Which files of the work directory a block created, modified or deleted. With inotify, the cost
 * follows the changes and not the size of the directory. No link is followed or reported.
 *
 * The work is done in short steps: after each of the three calls that begin some, call
 * changes_advance until it is true. */
#pragma once

#include "support/buffer.h"

#include <stdint.h>

/* Begins to look the tree over. NULL when out of memory. */
struct changes *changes_new(const char *work_dir);
/* Takes some milliseconds, in which Linux lets go of the watches. */
void changes_free(struct changes *changes);
DEFINE_CLEANUP(changes)

/* What is changed once this is done is the next block's. */
void changes_begin_block(struct changes *changes);
/* `allowed` is the time that listing the changes may take; it is held to 20 to 100 ms. */
void changes_end_block(struct changes *changes, int64_t allowed);
bool changes_advance(struct changes *changes);
/* Appends the sorted paths of the changed files, an empty one, and those of the deleted files, each
 * with its NUL. Returns whether they are all. After another empty one come those of the files,
 * folders and links that the block created, as far as there is room. */
bool changes_list(const struct changes *changes, struct buffer *paths);
