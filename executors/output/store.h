/* The output directory. Code may be able to write to it, so files are only ever made anew, through
 * a descriptor that was opened before any code ran. */
#pragma once

#include "support/error.h"

#include <jansson.h>

struct store {
    /* Absolute; NULL until a default one is needed. */
    char *path;
    int fd;
    bool is_temporary;
};

#define STORE ((struct store){.fd = -1})

/* With a NULL path, a new folder under the user's cache is made when the first file is. */
cellkeep_status store_open(struct store *store, const char *path, cellkeep_error **error);
/* Unless it is open, opens it inside a folder that someone else will remove. */
cellkeep_status store_open_temporary(struct store *store, const char *parent,
                                     cellkeep_error **error);
void store_close(struct store *store);
/* Makes a file for block `index`. Returns its descriptor and sets `path`, or returns -1. */
int store_create(struct store *store, size_t index, const char *suffix, char **path);
void store_remove(struct store *store, const char *path);
/* Saves each part of a MIME bundle that has a file type, adding the paths to `files` and taking the
 * sizes off `room`. False if one was not saved; errno then says why. */
bool store_bundle(struct store *store, size_t index, const json_t *bundle, json_t *files,
                  size_t *room);
