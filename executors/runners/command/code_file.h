/* The file from which a block is run. */
#pragma once

#include "executors/model/block.h"
#include "executors/places/place.h"

struct code_file {
    enum place_folder folder;
    /* Relative to that folder. */
    char *name;
    /* The block chose the name. */
    bool is_named;
    bool is_temporary;
    /* The disk is full, and the code is to go on the command line. */
    bool is_missing;
};

/* Begins to put the block into the folder. In the work directory, a first line "# filename: NAME"
 * is honoured. False when out of memory. */
bool code_file_put(struct code_file *file, struct place *place, enum place_folder folder,
                   const cellkeep_block *block, const char *suffix, bool keep);
/* Takes the errno with which that ended, or 0, and says whether the block can run. */
cellkeep_status code_file_check(struct code_file *file, const struct place *place,
                                const cellkeep_block *block, int failure, cellkeep_error **error);
/* Forgets the file, and removes it if it is temporary. */
void code_file_finish(struct code_file *file, struct place *place);
