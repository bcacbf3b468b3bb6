#include "support/remove.h"

#include "support/cleanup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_DEPTH 500

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void remove_entry(int parent, const char *name, dev_t device, int depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno != EISDIR || depth > MAX_DEPTH)
        return;
    AUTO_CLOSE int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0 || (depth > 0 && status.st_dev != device))
        return;
    /* Code may leave folders that even their owner cannot enter. */
    char itself[32];
    snprintf(itself, sizeof itself, "/proc/self/fd/%d", folder);
    chmod(itself, 0700);
    DIR *listing = opendir(itself);
    close_descriptor(&folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_entry(dirfd(listing), entry->d_name, status.st_dev, depth + 1);
    if (listing)
        closedir(listing);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_tree(const char *path)
{
    remove_entry(AT_FDCWD, path, 0, 0);
}
