/* A file on its way into a folder that code can write to. No link is followed. It gets its name
 * only when it is whole, so a failure leaves what was there before. One that replaces a file is
 * flushed first, so a power cut leaves one of the two. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Among a mode's bits: whatever has that name already is good enough. */
#define DRAFT_UNLESS_PRESENT (1 << 16)
/* Likewise: it gets just that mode, and takes the place of anything but a folder. */
#define DRAFT_EXACT (1 << 17)
/* Likewise: it is flushed even if it replaces nothing. */
#define DRAFT_FLUSHED (1 << 18)

struct draft {
    /* The deepest one on its path that exists. `name` is the rest of the path. */
    int folder;
    /* -1 if there is nothing to write. */
    int fd;
    char *name;
    int how;
    /* Empty while it has no name at all. */
    char temporary_name[48];
    /* The errno of the first step that failed. Later steps then do nothing. */
    int failure;
    /* Once it is in place: as in struct file_entry. */
    uint64_t version;
};

#define DRAFT_NONE ((struct draft){.folder = -1, .fd = -1})

/* `how` is the mode of a new file. Missing folders are made at the end. */
void draft_open(struct draft *draft, const char *root, const char *path, int how);
void draft_write(struct draft *draft, const char *data, size_t size);
/* After the last write. Nanoseconds since 1970. */
void draft_set_time(struct draft *draft, int64_t modified);
/* Puts the file in place, unless `failure` is set. Returns that errno, or 0. */
int draft_finish(struct draft *draft);
/* Harmless after draft_finish. */
void draft_abandon(struct draft *draft);
