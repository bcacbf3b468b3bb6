/* Trees of files for the tests of --undo-files, by way of file_tree.py. */
#pragma once

#include "tests/harness/session.h"

/* The settings that switch the option on, with "undo" in the scratch folder as the undo folder. */
#define UNDOING "undo-files", format("undo-dir=%s", in_scratch("undo"))

/* Python: what file_tree.py defines, and then `code`. */
const char *with_file_tree(const char *code);
/* Python that changes the folder at random, in `count` operations. */
const char *scrambling(const char *folder, size_t count);
/* The tree that a block has printed with show_tree. */
json_t *tree_shown(const cellkeep_result *result);
/* A folder on this machine; without `exactly`, only what a copy carries. */
json_t *tree_here(const char *path, bool exactly);
#define assert_same_tree(tree, wanted) check_same_tree(HERE, tree, wanted)
void check_same_tree(const char *file, int line, json_t *tree, json_t *wanted);
