/* What one path of the work directory is, at one moment. No link is ever followed. */
#pragma once

#include "support/buffer.h"

#include <limits.h>
#include <stdint.h>

enum entry_kind {
    ENTRY_GONE,
    ENTRY_FOLDER,
    ENTRY_FILE,
    ENTRY_LINK,
    /* A pipe, a socket or a device. */
    ENTRY_OTHER,
    /* It could not be looked at, or into. */
    ENTRY_FAILED,
};

#define VERSION_GONE 0
#define VERSION_FOLDER 1

struct file_entry {
    enum entry_kind kind;
    uint32_t mode;
    /* The errno of ENTRY_GONE and ENTRY_FAILED. */
    int failure;
    uint64_t size;
    /* Nanoseconds since 1970. */
    int64_t modified;
    /* It differs after any change to a file, and means nothing on another machine. */
    uint64_t version;
    /* Both are lent. The work directory's own path is empty, as is the target of all but a link. */
    const char *path;
    const char *target;
};

struct file_entry entry_of_failure(const char *path, int failure);
/* Describes `name` in `folder`, or with "" that descriptor itself. Its path is left empty.
 * `target` has PATH_MAX bytes for a link's, or is NULL. */
struct file_entry entry_look(int folder, const char *name, char *target);
/* Opens a file to read it. Any change from then on gives it another version. Else returns -1, and
 * the entry says why. */
int entry_open(const char *root, const char *path, struct file_entry *entry);
/* Likewise, for a file that is open already. False if it is no regular file. */
bool entry_of_open_file(int fd, struct file_entry *entry);
/* Reads the next `*size` bytes at most. Returns an errno: ESTALE if the file has shrunk. */
int entry_read_content(int fd, char *data, size_t *size);

/* Relative, and with no part that is empty, "." or "..". */
bool entry_path_is_plain(const char *path);
void entry_write(struct buffer *bytes, const struct file_entry *entry);
/* Reads the one at `*offset` and moves past it. False if it is malformed, or if its path is not
 * plain. */
bool entry_parse(const char *data, size_t size, size_t *offset, struct file_entry *entry);

/* Whether a link at that relative path leads out of the tree, as far as its words tell. */
bool entry_link_climbs_out(const char *path, const char *target);
