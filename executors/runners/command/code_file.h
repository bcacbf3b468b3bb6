/* The file from which a block is run. */
#pragma once

#include "executors/model/block.h"
#include "support/error.h"

struct code_file {
    /* Relative to its root. */
    char *name;
    bool temporary;
    /* The disk is full, and the code is to go on the command line. */
    bool is_missing;
};

/* Writes the block below `root`. With `named`, a first line "# filename: NAME" is honoured, for
 * names inside the root, which the code knows as `inner_root`. */
cellkeep_status code_file_write(struct code_file *file, const char *root, const char *inner_root,
                                const cellkeep_block *block, const char *suffix, bool named,
                                bool keep, cellkeep_error **error);
/* Forgets the file, and removes it if it is temporary. */
void code_file_finish(struct code_file *file, const char *root);
