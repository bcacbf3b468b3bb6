#include "supervisor/isolation/copy.h"

#include "supervisor/undo/disk.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <time.h>

#define WANTED (STATX_BASIC_STATS | STATX_BTIME)
#define VERSION_SIZE 128
#define NANOSECONDS INT64_C(1000000000)
#define LONGEST_TICK (NANOSECONDS / 50)
#define PERMISSIONS 01777

/* One thing that is copied. */
struct entry {
    int from, to;
    const char *from_name, *to_name;
    struct buffer *path;
    struct statx status;
};

static int64_t nanoseconds(struct statx_timestamp time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

/* FNV-1a. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}

static void note(struct copying *copying, const struct entry *entry, const char *version)
{
    uint64_t hash = hash_text(hash_text(entry->status.stx_mode, entry->path->data), version);
    copying->fingerprint += hash ^ hash >> 32;
    copying->entries++;
}

static void name_version(char *name, const struct statx *file)
{
    snprintf(name, VERSION_SIZE, "%x-%x-%llx-%llx-%" PRIx64 "-%" PRIx64, file->stx_dev_major,
             file->stx_dev_minor, file->stx_ino, file->stx_size, nanoseconds(file->stx_mtime),
             nanoseconds(file->stx_ctime));
}

/* A fork that is forked again shows frozen files, with another device, and each new link changes
 * their time of change. This name finds them all the same. False if there can be none. */
static bool name_frozen(char *name, const struct statx *file)
{
    snprintf(name, VERSION_SIZE, "%llx-%llx-%" PRIx64 "-%" PRIx64 "-%x", file->stx_ino,
             file->stx_size, nanoseconds(file->stx_mtime), nanoseconds(file->stx_btime),
             file->stx_mode);
    return file->stx_mask & STATX_BTIME;
}

/* A second write within one tick of the clock would leave the file's times as they are. */
static void await_next_tick(const struct statx *file)
{
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0; usleep(500)) {
        int64_t age = now.tv_sec * NANOSECONDS + now.tv_nsec - nanoseconds(file->stx_ctime);
        if (age > 0 || age < -LONGEST_TICK)
            return;
    }
}

/* As an undo's copies do, these leave 1 GiB or a tenth of the disk free. */
static bool has_room(int file, uint64_t size)
{
    struct statvfs disk;
    return size < MIB || fstatvfs(file, &disk) < 0 ||
           disk.f_bavail * disk.f_frsize > size + MIN(GIB, disk.f_blocks * disk.f_frsize / 10);
}

/* What has gone meanwhile, or is closed to the code too, is left out. */
static int open_original(const struct entry *entry, int flags)
{
    int fd = openat(entry->from, entry->from_name,
                    flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT && errno != EACCES)
        give_up(ISOLATION_FILES, entry->path->data);
    return fd;
}

static void set_status(int copy, const struct entry *entry)
{
    struct timespec modified = {entry->status.stx_mtime.tv_sec, entry->status.stx_mtime.tv_nsec};
    require(fchmod(copy, entry->status.stx_mode & PERMISSIONS), ISOLATION_FILES, entry->path->data);
    futimens(copy, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, modified});
}

static bool copy_content(const struct entry *entry)
{
    AUTO_CLOSE int original = open_original(entry, 0);
    struct stat status;
    if (fstat(original, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int copy =
        require(openat(entry->to, entry->to_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                ISOLATION_FILES, entry->path->data);
    if (!disk_reflink(original, copy) &&
        (errno = has_room(copy, (uint64_t)status.st_blocks * S_BLKSIZE) ? disk_copy(original, copy)
                                                                        : ENOSPC))
        give_up(ISOLATION_FILES, entry->path->data);
    set_status(copy, entry);
    return true;
}

static void freeze_file(int versions, const struct entry *entry, char *version)
{
    if (linkat(versions, version, entry->to, entry->to_name, 0) == 0)
        return;
    await_next_tick(&entry->status);
    if (!copy_content(entry))
        return;
    linkat(entry->to, entry->to_name, versions, version, 0);
    struct statx frozen;
    if (statx(entry->to, entry->to_name, 0, WANTED, &frozen) == 0 && name_frozen(version, &frozen))
        linkat(entry->to, entry->to_name, versions, version, 0);
}

static void copy_file(struct copying *copying, const struct entry *entry)
{
    char version[VERSION_SIZE];
    bool is_frozen = entry->status.stx_nlink > 1 && name_frozen(version, &entry->status) &&
                     faccessat(copying->versions, version, F_OK, 0) == 0;
    if (!is_frozen)
        name_version(version, &entry->status);
    note(copying, entry, version);
    copying->bytes += entry->status.stx_size;
    if (entry->to >= 0 && copying->versions >= 0)
        freeze_file(copying->versions, entry, version);
    else if (entry->to >= 0)
        copy_content(entry);
}

static void copy_link(struct copying *copying, const struct entry *entry)
{
    char target[PATH_MAX] = "";
    if (readlinkat(entry->from, entry->from_name, target, sizeof target - 1) < 0)
        return;
    note(copying, entry, target);
    if (entry->to >= 0)
        require(symlinkat(target, entry->to, entry->to_name), ISOLATION_FILES, entry->path->data);
}

static void copy_entry(struct copying *copying, struct entry entry, bool is_top);

/* On the host, a work directory may hold the temporary folder. */
static bool is_private_folder(const struct plan *plan, const char *path)
{
    size_t stem = (size_t)(strrchr(plan->own_folder, '-') + 1 - plan->own_folder);
    return strlen(path) == strlen(plan->own_folder) && strncmp(path, plan->own_folder, stem) == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the length of a path
static void copy_folder(struct copying *copying, const struct entry *entry, bool is_top)
{
    struct buffer *path = entry->path;
    note(copying, entry, "");
    AUTO_CLOSE int copy = -1;
    if (entry->to >= 0) {
        mkdirat(entry->to, entry->to_name, 0700);
        copy = require(openat(entry->to, entry->to_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                       ISOLATION_FILES, path->data);
    }
    bool is_left_empty = !is_top && (plan_has_part(copying->plan, path->data) ||
                                     is_private_folder(copying->plan, path->data));
    DIR *listing = is_left_empty ? NULL : fdopendir(open_original(entry, O_DIRECTORY));
    size_t size = path->size;
    for (struct dirent *each; listing && (each = readdir(listing)); buffer_resize(path, size)) {
        if (text_equals(each->d_name, ".") || text_equals(each->d_name, ".."))
            continue;
        errno = ENAMETOOLONG;
        if (!buffer_printf(path, "/%s", each->d_name))
            give_up(ISOLATION_FILES, path->data);
        copy_entry(copying, (struct entry){dirfd(listing), copy, each->d_name, each->d_name, path},
                   false);
    }
    if (listing)
        closedir(listing);
    if (copy >= 0)
        set_status(copy, entry);
}

/* A socket leads to a process of the source's, and a device stands for a hidden file. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by the length of a path
static void copy_entry(struct copying *copying, struct entry entry, bool is_top)
{
    if (statx(entry.from, entry.from_name, AT_SYMLINK_NOFOLLOW, WANTED, &entry.status) < 0)
        return;
    mode_t mode = entry.status.stx_mode;
    if (S_ISDIR(mode)) {
        copy_folder(copying, &entry, is_top);
    } else if (S_ISREG(mode)) {
        copy_file(copying, &entry);
    } else if (S_ISLNK(mode)) {
        copy_link(copying, &entry);
    } else if (S_ISFIFO(mode)) {
        note(copying, &entry, "");
        mkfifoat(entry.to, entry.to_name, mode & PERMISSIONS);
    }
}

void copy_path(struct copying *copying, const char *path, int folder, const char *name)
{
    AUTO_BUFFER whole = BUFFER(PATH_MAX);
    const char *last;
    AUTO_CLOSE int above = folder_open_parent(copying->plan->root, path + 1, false, &last);
    if (above < 0 || !buffer_add(&whole, path))
        give_up(ISOLATION_FILES, path);
    copy_entry(copying, (struct entry){above, folder, last, name, &whole}, true);
}
