#include "supervisor/undo/disk.h"

#include "supervisor/undo/report.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define CHUNK (256 * KIB)
#define MODE_BITS 07777

static char ours[CHUNK], theirs[CHUNK];

int disk_set_mode(int fd, mode_t mode)
{
    char itself[32];
    snprintf(itself, sizeof itself, "/proc/self/fd/%d", fd);
    return chmod(itself, mode & MODE_BITS) < 0 ? errno : 0;
}

void spot_look_again(struct spot *spot)
{
    spot->entry = entry_look(spot->folder, spot->name, spot->target);
    if (fstatat(spot->folder, spot->name, &spot->status, AT_SYMLINK_NOFOLLOW) < 0)
        spot->entry = entry_of_failure("", errno);
}

void spot_open_to_read(struct spot *spot, int root, const char *path)
{
    spot->folder_mode = -1;
    spot->status = (struct stat){0};
    spot->folder = folder_open_parent(root, *path ? path : ".", false, &spot->name);
    if (spot->folder < 0)
        spot->entry = entry_of_failure("", errno);
    else
        spot_look_again(spot);
    report_working();
}

void spot_open(struct spot *spot, int root, const char *path)
{
    struct stat folder;
    spot_open_to_read(spot, root, path);
    if (*path && fstat(spot->folder, &folder) == 0 && !(folder.st_mode & S_IWUSR) &&
        !disk_set_mode(spot->folder, folder.st_mode | S_IWUSR))
        spot->folder_mode = (int)folder.st_mode;
}

void spot_close(struct spot *spot)
{
    if (spot->folder_mode >= 0)
        disk_set_mode(spot->folder, (mode_t)spot->folder_mode);
    close_descriptor(&spot->folder);
}

static int open_what_was_seen(const struct spot *spot, int flags)
{
    struct stat status;
    AUTO_CLOSE int fd = openat(spot->folder, spot->name, flags | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = ESTALE;
    return status.st_ino == spot->status.st_ino &&
                   (status.st_mode & S_IFMT) == (spot->status.st_mode & S_IFMT)
               ? take_descriptor(&fd)
               : -1;
}

int spot_open_file(const struct spot *spot, int access)
{
    return open_what_was_seen(spot, access | O_NONBLOCK | O_NOCTTY);
}

int spot_set_mode(const struct spot *spot, mode_t mode)
{
    AUTO_CLOSE int fd = open_what_was_seen(spot, O_PATH);
    return fd < 0 ? errno : disk_set_mode(fd, mode);
}

int spot_force_open_file(const struct spot *spot, int access)
{
    int fd = spot_open_file(spot, access);
    if (fd >= 0 || errno != EACCES || spot_set_mode(spot, spot->status.st_mode | S_IRUSR | S_IWUSR))
        return fd;
    fd = spot_open_file(spot, access);
    int failure = errno;
    spot_set_mode(spot, spot->status.st_mode);
    errno = failure;
    return fd;
}

int spot_copy(const struct spot *spot, int folder, const char *name)
{
    if (spot->entry.kind == ENTRY_LINK)
        return symlinkat(spot->target, folder, name) < 0 ? errno : 0;
    if (S_ISFIFO(spot->status.st_mode))
        return mkfifoat(folder, name, spot->entry.mode) < 0 ? errno : 0;
    AUTO_CLOSE int from = spot_force_open_file(spot, O_RDONLY);
    AUTO_CLOSE int to =
        from < 0 ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return errno;
    int failure = disk_reflink(from, to) ? 0 : disk_copy(from, to);
    if (failure)
        unlinkat(folder, name, 0);
    else
        disk_set_status(to, &spot->status);
    return failure;
}

int disk_open_root(const char *path)
{
    if (text_starts(path, "/proc/"))
        return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const char *name;
    AUTO_FREE char *inside = text_format("%s/.", path + 1);
    int fd = inside ? folder_open_parent_in("/", inside, true, &name) : -1;
    if (fd < 0 && errno == ENOTDIR)
        errno = UNDO_ROOT_IS_LINK;
    return fd;
}

bool disk_has_same_content(int fd, int other)
{
    for (off_t at = 0, size;; at += size) {
        report_working();
        size = pread(fd, ours, CHUNK, at);
        if (size < 0 || pread(other, theirs, CHUNK, at) != size ||
            memcmp(ours, theirs, (size_t)size) != 0)
            return false;
        if (!size)
            return true;
    }
}

bool disk_reflink(int from, int to)
{
    return ioctl(to, FICLONE, from) == 0;
}

static int write_at(int fd, off_t at, size_t size)
{
    report_working();
    return lseek(fd, at, SEEK_SET) == at && file_write_all(fd, ours, size) ? 0 : errno;
}

int disk_copy(int from, int to)
{
    off_t end = lseek(from, 0, SEEK_END), reached = 0;
    for (off_t at; reached < end && (at = lseek(from, reached, SEEK_DATA)) >= 0;) {
        ssize_t size = pread(from, ours, CHUNK, at);
        int failure = size > 0 ? write_at(to, at, (size_t)size) : size ? errno : ESTALE;
        if (failure)
            return failure;
        reached = at + size;
    }
    /* ENXIO says that the rest is a hole. */
    return end < 0 || (reached < end && (errno != ENXIO || ftruncate(to, end) < 0)) ? errno : 0;
}

int disk_overwrite(int from, int to)
{
    off_t end = lseek(from, 0, SEEK_END);
    if (end < 0 || ftruncate(to, end) < 0)
        return errno;
    if (disk_reflink(from, to))
        return 0;
    for (off_t at = 0, size; at < end; at += size) {
        report_working();
        if ((size = pread(from, ours, CHUNK, at)) <= 0)
            return size ? errno : ESTALE;
        bool is_same =
            pread(to, theirs, CHUNK, at) == size && memcmp(ours, theirs, (size_t)size) == 0;
        int failure = is_same ? 0 : write_at(to, at, (size_t)size);
        if (failure)
            return failure;
    }
    return 0;
}

int disk_set_status(int fd, const struct stat *status)
{
    char itself[32];
    struct stat now;
    if (fstat(fd, &now) < 0)
        return errno;
    bool has_owner = (now.st_uid == status->st_uid && now.st_gid == status->st_gid) ||
                     fchownat(fd, "", status->st_uid, status->st_gid, AT_EMPTY_PATH) == 0;
    /* Code must not get a program that runs as the keeper's user. */
    mode_t mode = has_owner ? status->st_mode : status->st_mode & ~(mode_t)(S_ISUID | S_ISGID);
    snprintf(itself, sizeof itself, "/proc/self/fd/%d", fd);
    if (S_ISREG(now.st_mode))
        utimensat(AT_FDCWD, itself, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status->st_mtim},
                  0);
    int failure = fstat(fd, &now) == 0 && now.st_mode == mode ? 0 : disk_set_mode(fd, mode);
    /* A closed place may refuse those two bits. */
    return failure == EPERM ? disk_set_mode(fd, mode & ~(mode_t)(S_ISUID | S_ISGID)) : failure;
}
