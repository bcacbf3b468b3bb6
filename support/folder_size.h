/* How much disk a folder takes, whatever was done to hide it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* No entry counts for less, since a disk can also run out of inodes. */
#define SMALLEST_FILE_SIZE 4096

struct folder_size {
    /* Only what has changed since then counts. */
    time_t since;
    /* May be NULL. A name in the folder itself that does not count. */
    const char *left_out;
    /* May be NULL. The walk ends early once this is true. */
    const atomic_bool *is_abandoned;

    int64_t bytes;
    /* The length of the longest file. */
    int64_t longest;
};

/* Adds the folder at `path`, which is relative to `at`, and stays on its file system. Blocks. A
 * folder that is not there adds nothing. */
void folder_size_add(struct folder_size *size, int at, const char *path);
/* Whether `path` is the folder or lies below it. Both are absolute and free of links. */
bool folder_holds(const char *folder, const char *path);
