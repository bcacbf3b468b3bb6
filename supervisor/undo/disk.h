/* Reading, comparing and copying what is on the disk, with no link followed. Functions that return
 * an int give an errno or 0, unless they open something. */
#pragma once

#include "filetree/entry.h"

#include <sys/stat.h>

/* One path, as it is now. Its folder can be changed until it is closed, whatever its mode. */
struct spot {
    int folder;
    const char *name;
    /* The mode to give back to the folder, or -1. */
    int folder_mode;
    struct file_entry entry;
    struct stat status;
    char target[PATH_MAX];
};

#define AUTO_SPOT CLEANUP(spot_close) struct spot

void spot_open(struct spot *spot, int root, const char *path);
/* The same, for one that is only to be read. */
void spot_open_to_read(struct spot *spot, int root, const char *path);
void spot_look_again(struct spot *spot);
void spot_close(struct spot *spot);
/* Opens the file that was seen there, or fails with ESTALE. */
int spot_open_file(const struct spot *spot, int access);
/* The same, even if its mode forbids it. */
int spot_force_open_file(const struct spot *spot, int access);
int spot_set_mode(const struct spot *spot, mode_t mode);
/* Copies a file, a link or a pipe to a new name in a folder. */
int spot_copy(const struct spot *spot, int folder, const char *name);

/* Opens a folder whose path, as given, has no link in it; or one that /proc holds on to. */
int disk_open_root(const char *path);
/* For any descriptor, even one that is only a path. */
int disk_set_mode(int fd, mode_t mode);
bool disk_has_same_content(int fd, int other);
/* Whether the two now share their blocks. */
bool disk_reflink(int from, int to);
/* Fills an empty file, and keeps holes. */
int disk_copy(int from, int to);
/* Writes only what differs and never empties the file, which may be mapped. */
int disk_overwrite(int from, int to);
/* Gives a file or a folder the owner, mode and time in `status`, as far as that is allowed. */
int disk_set_status(int fd, const struct stat *status);
