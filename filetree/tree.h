/* Walks the work directory, an entry at a time. A watched tree can then walk just what has changed.
 * Whenever a folder is given, all that is in it follows. */
#pragma once

#include "filetree/entry.h"

/* The most entries of a listing, and of a work directory that is copied. */
#define MAX_LISTED 10000
#define MAX_COPIED_ENTRIES 100000

enum tree_use {
    /* Hidden folders and __pycache__ are given, but entered only if the walk begins there. */
    TREE_LISTED,
    TREE_WHOLE,
    /* Whole too. */
    TREE_WATCHED,
};

/* NULL when out of memory. */
struct tree *tree_new(const char *root, enum tree_use use);
/* For a watched tree, this takes some milliseconds. */
void tree_free(struct tree *tree);
DEFINE_CLEANUP(tree)

/* Begins a walk of `path` and all below it, or with NULL of what has changed since the walk before.
 * That is everything, if the tree could not keep track. */
void tree_begin(struct tree *tree, const char *path);
/* Whether a walk of the changes is sure to give nothing. */
bool tree_is_quiet(const struct tree *tree);
/* Whether the latest entry came from reading its folder, and not from an event of its own. */
bool tree_is_listing(const struct tree *tree);
/* False at the end. The entry's texts last until the next call. */
bool tree_next(struct tree *tree, struct file_entry *entry);
