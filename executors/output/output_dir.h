/* The output directory. Code may be able to write to it, so files are only ever made anew, through
 * a descriptor that was opened before any code ran. */
#pragma once

#include "support/error.h"

#include <jansson.h>

struct output_dir {
    /* Absolute; NULL until a default one is needed. */
    char *path;
    int fd;
    bool is_temporary;
};

#define OUTPUT_DIR_CLOSED ((struct output_dir){.fd = -1})

/* With a NULL path, a new folder under the user's cache is made when the first file is. */
cellkeep_status output_dir_open(struct output_dir *folder, const char *path,
                                cellkeep_error **error);
/* Unless it is open, opens it inside a folder that someone else will remove. */
cellkeep_status output_dir_open_temporary(struct output_dir *folder, const char *parent,
                                          cellkeep_error **error);
/* Opens the folder that `source` has open, if any. */
void output_dir_share(struct output_dir *folder, const struct output_dir *source);
void output_dir_close(struct output_dir *folder);
/* Makes a file for block `index`. Returns its descriptor and sets `path`, or returns -1. */
int output_dir_create(struct output_dir *folder, size_t index, const char *suffix, char **path);
void output_dir_remove(struct output_dir *folder, const char *path);
/* Saves each part of a MIME bundle that has a file type, adding the paths to `files` and taking the
 * sizes off `room`. False if one was not saved; errno then says why. */
bool output_dir_save_bundle(struct output_dir *folder, size_t index, const json_t *bundle,
                            json_t *files, size_t *room);
