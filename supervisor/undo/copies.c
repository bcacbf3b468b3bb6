#include "supervisor/undo/copies.h"

#include "supervisor/undo/disk.h"
#include "supervisor/undo/journal.h"
#include "supervisor/undo/report.h"
#include "support/files.h"
#include "support/remove.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#define STORE_PREFIX ".copies-"
#define STORE_TEMPLATE STORE_PREFIX "XXXXXX"
#define NAME_SIZE 24
#define BLOCK_SIZE (4 * KIB)
/* Copies leave this much of the disk free, or a tenth of a small one. */
#define LEFT_FREE GIB

static struct {
    char *path;
    int folder;
    uint64_t budget, used;
    uint64_t last_number;
    /* The latest file could not be had as a reflink. */
    bool lacks_reflinks;
} self = {.folder = -1};

static int open_locked(const char *path, int how)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | how) == 0 ? take_descriptor(&fd) : -1;
}

int copies_open(const char *undo_dir, uint64_t budget)
{
    self.budget = budget;
    /* Until it is locked, a new store would pass for an abandoned one. */
    AUTO_CLOSE int guard = folder_make(undo_dir, 0700) ? open_locked(undo_dir, 0) : -1;
    AUTO_FREE char *path = text_format("%s/" STORE_TEMPLATE, undo_dir);
    if (guard < 0 || !path || !mkdtemp(path))
        return errno;
    self.path = TAKE(path);
    return (self.folder = open_locked(self.path, 0)) < 0 ? errno : 0;
}

void copies_close(void)
{
    if (self.path)
        remove_tree(self.path);
}

int copies_folder(void)
{
    return self.folder;
}

static int claim(const char *undo_dir, const char *path)
{
    AUTO_CLOSE int guard = open_locked(undo_dir, 0);
    return guard < 0 ? -1 : open_locked(path, LOCK_NB);
}

void copies_remove(int store, bool (*is_needed)(uint64_t copy, const void *data), const void *data)
{
    DIR *listing = fdopendir(openat(store, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing)
        return;
    for (const struct dirent *item; (item = readdir(listing)); report_working()) {
        const char *name = item->d_name;
        if (!name[strspn(name, "0123456789")] &&
            !(is_needed && is_needed(strtoull(name, NULL, 10), data)))
            unlinkat(store, name, 0);
    }
    closedir(listing);
}

/* Anything else that is in it stays. */
static void remove_abandoned(int store, const char *path)
{
    journal_remove(store);
    copies_remove(store, NULL, NULL);
    if (rmdir(path) == 0)
        report_add(FACT_CLEARED, 0, basename(path));
}

void copies_clear_abandoned(const char *undo_dir, bool (*finish)(int store, void *data), void *data)
{
    DIR *listing = opendir(undo_dir);
    for (const struct dirent *item; listing && (item = readdir(listing));) {
        bool is_store = text_starts(item->d_name, STORE_PREFIX) &&
                        strlen(item->d_name) == strlen(STORE_TEMPLATE) && item->d_type != DT_LNK;
        AUTO_FREE char *path = is_store ? text_format("%s/%s", undo_dir, item->d_name) : NULL;
        AUTO_CLOSE int store = path ? claim(undo_dir, path) : -1;
        if (store >= 0 && finish(store, data))
            remove_abandoned(store, path);
        report_working();
    }
    if (listing)
        closedir(listing);
}

uint64_t copies_room(void)
{
    return self.lacks_reflinks ? (self.budget - self.used) / BLOCK_SIZE * BLOCK_SIZE : UINT64_MAX;
}

static void name_copy(char name[NAME_SIZE], uint64_t number)
{
    snprintf(name, NAME_SIZE, "%" PRIu64, number);
}

int copy_open(int store, uint64_t number)
{
    char name[NAME_SIZE];
    name_copy(name, number);
    return openat(store, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

static bool leaves_disk_free(uint64_t cost)
{
    struct statvfs disk;
    if (fstatvfs(self.folder, &disk) < 0 || !disk.f_blocks)
        return true;
    uint64_t tenth = disk.f_blocks * disk.f_frsize / 10;
    return disk.f_bavail * disk.f_frsize >= cost + (tenth < LEFT_FREE ? tenth : LEFT_FREE);
}

bool copies_lack_room(uint64_t size)
{
    bool is_over_budget = size <= self.budget && size + BLOCK_SIZE > self.budget - self.used;
    return (is_over_budget && self.lacks_reflinks) || !leaves_disk_free(size);
}

bool copies_are_crowded(void)
{
    struct statfs disk;
    if (fstatfs(self.folder, &disk) < 0)
        return true;
    uint64_t quarter = disk.f_blocks * (uint64_t)disk.f_frsize / 4;
    return self.used > self.budget / (disk.f_type == TMPFS_MAGIC ? 8 : 2) ||
           !leaves_disk_free(quarter < 4 * (uint64_t)LEFT_FREE ? quarter : 4 * (uint64_t)LEFT_FREE);
}

/* Returns an errno. A reflink takes nothing of the budget. */
static int fill(struct copy *copy, int from, int to, uint64_t size)
{
    if (!size)
        return 0;
    self.lacks_reflinks = !disk_reflink(from, to);
    if (!self.lacks_reflinks)
        return 0;
    if (size > copies_room())
        return UNDO_OVER_BUDGET;
    copy->cost = (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
    self.used += copy->cost;
    return leaves_disk_free(copy->cost) ? disk_copy(from, to) : ENOSPC;
}

struct copy *copy_of_link(const char *target)
{
    size_t size = strlen(target) + 1;
    struct copy *copy = malloc(sizeof *copy + size);
    if (copy) {
        *copy = (struct copy){.users = 1};
        memcpy(copy->target, target, size);
    }
    return copy;
}

struct copy *copy_of_file(int fd, uint64_t size)
{
    char name[NAME_SIZE];
    struct copy *copy = copy_of_link("");
    if (!copy)
        return NULL;
    copy->number = ++self.last_number;
    name_copy(name, copy->number);
    AUTO_CLOSE int to = openat(self.folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int failure = to < 0 ? errno : fill(copy, fd, to, size);
    if (failure)
        copy_release(TAKE(copy));
    errno = failure;
    return copy;
}

struct copy *copy_share(struct copy *copy)
{
    if (copy)
        copy->users++;
    return copy;
}

void copy_release(struct copy *copy)
{
    char name[NAME_SIZE];
    if (!copy || --copy->users)
        return;
    name_copy(name, copy->number);
    if (copy->number)
        unlinkat(self.folder, name, 0);
    self.used -= copy->cost;
    free(copy);
    report_working();
}
