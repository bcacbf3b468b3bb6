/* A file on its way into a folder that code can write to. No link is followed, and a failure leaves
 * what was there before. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Among a mode's bits: whatever has that name already is good enough. */
#define DRAFT_UNLESS_PRESENT (1 << 16)

struct draft {
    int folder;
    /* -1 if there is nothing to write. */
    int fd;
    char *name;
    /* Where it is written if it replaces a file; else empty. */
    char temporary_name[40];
    /* The errno of the first step that failed. Later steps then do nothing. */
    int failure;
};

/* `how` is the mode of a new file. Missing folders are made. */
void draft_open(struct draft *draft, const char *root, const char *path, int how);
void draft_write(struct draft *draft, const char *data, size_t size);
/* Puts the file in place, unless `failure` is set. Returns that errno, or 0. */
int draft_finish(struct draft *draft);
