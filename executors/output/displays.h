/* One block's displays as files. */
#pragma once

#include "executors/output/output_dir.h"
#include "support/buffer.h"

struct displays {
    struct output_dir *folder;
    size_t index;
    /* From each display that has files, by its id or its number, to their paths. */
    json_t *files;
    /* From the same keys to the room that they took. Code may have changed the files since. */
    json_t *sizes;
    size_t count;
    size_t room;
};

struct displays displays_new(struct output_dir *folder, size_t index);
/* Removes the files so far. */
void displays_clear(struct displays *displays);
/* The files stay. */
void displays_free(struct displays *displays);
/* Saves a MIME bundle's files, in place of those of the same `id` (or NULL), and adds their paths
 * to `paths`. It fails if any was not saved. */
cellkeep_status displays_save(struct displays *displays, const json_t *bundle, const char *id,
                              json_t *paths, cellkeep_error **error);
json_t *displays_paths(const struct displays *displays);
