/* The files that a sandbox sees, as a table of paths. What holds at a path holds below it, down to
 * the next entry. Paths are absolute, and free of links unless a function says otherwise. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Of two entries for one path, the one that is later in this list stands. */
enum mount_kind {
    /* A symbolic link on the way to another entry. */
    MOUNT_LINK,
    /* As MOUNT_READ, unless it can be seen already. */
    MOUNT_VISIBLE,
    /* Empty, and takes no files. So is all that no entry covers. */
    MOUNT_HIDDEN,
    MOUNT_READ,
    /* A folder in memory in its stead, with a link to each thing in it; and one of those links. */
    MOUNT_LAYER,
    MOUNT_LAYER_LINK,
    /* Another folder in its stead. */
    MOUNT_PRIVATE,
    MOUNT_WRITE,
    MOUNT_PROC,
    MOUNT_DEV,
};

struct mounts {
    json_t *entries;
    /* Lent. It gets those that code could swap for another file, as in identities.h. */
    json_t *identities;
    /* An entry was lost for lack of memory. */
    bool failed;
};

void mounts_free(struct mounts *mounts);
/* `source` is the other folder or the link's text, and NULL for the caller's own `path`. */
void mounts_set(struct mounts *mounts, const char *path, enum mount_kind kind, const char *source);
/* Where `path`, which may have links, leads; the links become entries. NULL with errno if it leads
 * nowhere, and with EPERM at a link that code could have planted. */
char *mounts_resolve(struct mounts *mounts, const char *path);
/* Sets the entry for what mounts_resolve finds. False as that fails. */
bool mounts_add(struct mounts *mounts, const char *path, enum mount_kind kind);
/* What holds at a path: never a link or MOUNT_VISIBLE. */
enum mount_kind mounts_at(const struct mounts *mounts, const char *path);
/* Whether the caller's own file is at that path. */
bool mounts_show(const struct mounts *mounts, const char *path);
/* Adds the arguments that make bubblewrap build it; those in `last` go after any others that make
 * a file. False when out of memory. */
bool mounts_add_arguments(struct mounts *mounts, json_t *arguments, json_t *last);
