#include "support/folder_size.h"

#include "support/cleanup.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Each level takes two descriptors. What lies deeper is taken to pass any limit. */
#define MAX_DEPTH 128
#define UNKNOWN_SIZE ((int64_t)1 << 46)
#define CAN_LIST (S_IRUSR | S_IXUSR)

static void add_entry(struct folder_size *size, const struct stat *status)
{
    if (status->st_ctime < size->since)
        return;
    int64_t names = S_ISDIR(status->st_mode) ? 1 : MAX((int64_t)status->st_nlink, 1);
    int64_t bytes = MAX(status->st_blocks * S_BLKSIZE / names, SMALLEST_FILE_SIZE);
    size->bytes = MIN(size->bytes + bytes, UNKNOWN_SIZE);
    size->longest = MAX(size->longest, status->st_size);
}

static void add_folder(struct folder_size *size, int handle, dev_t device, int depth);

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void add_entries(struct folder_size *size, DIR *listing, dev_t device, int depth)
{
    for (struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (size->is_abandoned && *size->is_abandoned)
            return;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            (!depth && size->left_out && strcmp(entry->d_name, size->left_out) == 0) ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        add_entry(size, &status);
        if (!S_ISDIR(status.st_mode))
            continue;
        AUTO_CLOSE int handle =
            openat(dirfd(listing), entry->d_name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        add_folder(size, handle, device, depth + 1);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void add_folder(struct folder_size *size, int handle, dev_t device, int depth)
{
    struct stat status;
    if (fstat(handle, &status) < 0 || status.st_dev != device)
        return;
    if (depth > MAX_DEPTH) {
        size->bytes = UNKNOWN_SIZE;
        return;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    /* Code can close a folder to its owner, and go on writing in it. */
    bool was_closed = (status.st_mode & CAN_LIST) != CAN_LIST && access(path, R_OK | X_OK) < 0 &&
                      chmod(path, status.st_mode | CAN_LIST) == 0;
    DIR *listing = opendir(path);
    if (listing) {
        add_entries(size, listing, device, depth);
        closedir(listing);
    }
    if (was_closed)
        chmod(path, status.st_mode);
}

void folder_size_add(struct folder_size *size, int at, const char *path)
{
    AUTO_CLOSE int handle = openat(at, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fstat(handle, &status) == 0)
        add_folder(size, handle, status.st_dev, 0);
}

bool folder_holds(const char *folder, const char *path)
{
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/' || size == 1);
}
