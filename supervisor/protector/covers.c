#include "supervisor/protector/covers.h"

#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define HARMLESS (MS_NOSUID | MS_NODEV)

static struct {
    /* The work directory on the host, and in the place. Any other path is the same in both. */
    const char *outer, *inner;
    /* The place's / and /dev/null, or -1 if it cannot be looked into. */
    int root, nothing;
    bool can_mount;
    /* Descriptors of files that count as covered. They keep the inodes from being used again. */
    struct buffer assumed;
} self = {.root = -1, .nothing = -1, .assumed = {.ceiling = MIB}};

static bool is_same_file(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int open_below(int root, const char *path)
{
    const char *name;
    AUTO_CLOSE int folder = path ? folder_open_parent(root, path + 1, false, &name) : -1;
    return folder < 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static int open_outside(const char *path)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return open_below(root, path);
}

static int open_inside(const char *path)
{
    AUTO_FREE char *inner = path_below(path, self.outer)
                                ? text_format("%s%s", self.inner, path + strlen(self.outer))
                                : strdup(path);
    return open_below(self.root, inner);
}

static int open_of_process(pid_t pid, const char *entry, int flags)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s", (int)pid, entry);
    return path ? open(path, flags | O_CLOEXEC) : -1;
}

/* Whoever made a user namespace has every right in it, and code has none. */
static bool join_mounts(pid_t pid)
{
    AUTO_CLOSE int host = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int ours = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int mounts = open_of_process(pid, "ns/mnt", O_RDONLY);
    AUTO_CLOSE int owner = ioctl(mounts, NS_GET_USERNS);
    if (is_same_file(ours, mounts) ||
        (setns(mounts, CLONE_NEWNS) < 0 &&
         (setns(owner, CLONE_NEWUSER) < 0 || setns(mounts, CLONE_NEWNS) < 0)))
        return false;
    /* From here on, paths would otherwise mean files of code's choosing. */
    if (fchdir(host) < 0 || chroot(".") < 0)
        _exit(1);
    return true;
}

bool covers_open(pid_t pid, const char *outer, const char *inner)
{
    self.outer = outer;
    self.inner = inner;
    self.root = open_of_process(pid, "root", O_PATH);
    self.nothing = open_below(self.root, "/dev/null");
    AUTO_CLOSE int here = open_outside(outer);
    AUTO_CLOSE int there = open_inside(outer);
    if (!is_same_file(here, there))
        close_descriptor(&self.root);
    self.can_mount = self.root >= 0 && join_mounts(pid);
    return self.can_mount;
}

void covers_assume(const char *path)
{
    int file = self.root < 0 ? open_outside(path) : -1;
    if (file >= 0)
        buffer_append(&self.assumed, &file, sizeof file);
}

static bool was_assumed(int file)
{
    for (size_t at = 0; at < self.assumed.size; at += sizeof file) {
        int held;
        memcpy(&held, self.assumed.data + at, sizeof held);
        if (is_same_file(held, file))
            return true;
    }
    return false;
}

static bool is_read_only(int file)
{
    struct statvfs disk;
    return fstatvfs(file, &disk) == 0 && disk.f_flag & ST_RDONLY;
}

static bool is_mounted(int file)
{
    struct statx status;
    return statx(file, "", AT_EMPTY_PATH, 0, &status) < 0 ||
           !(status.stx_attributes_mask & ~status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* Whether code has no more than that access. */
static bool holds(const char *path, enum access access)
{
    AUTO_CLOSE int real = open_outside(path);
    if (real < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    if (self.root < 0)
        return access == ACCESS_WRITE || was_assumed(real);
    AUTO_CLOSE int seen = open_inside(path);
    if (!is_same_file(real, seen))
        return true;
    return access != ACCESS_NONE &&
           (is_read_only(seen) || (access == ACCESS_WRITE && is_mounted(seen)));
}

bool covers_protect(const char *path)
{
    return holds(path, ACCESS_READ);
}

/* By descriptor, since code can put a link in the place of any name. */
static bool mount_on(int target, int source, const char *type, unsigned long flags)
{
    AUTO_FREE char *to = text_format("/proc/self/fd/%d", target);
    AUTO_FREE char *from = text_format("/proc/self/fd/%d", source);
    return to && from && mount(type ? type : from, to, type, flags, NULL) == 0;
}

static bool make_read_only(const char *path)
{
    struct statvfs disk;
    AUTO_CLOSE int top = open_inside(path);
    /* In a user namespace, a mount must keep the restrictions that it has. */
    return fstatvfs(top, &disk) == 0 && mount_on(top, top, NULL,
                                                 MS_REMOUNT | MS_BIND | MS_RDONLY | HARMLESS |
                                                     (disk.f_flag & ST_NOEXEC ? MS_NOEXEC : 0));
}

static bool cover(const char *path, enum access access)
{
    struct stat status;
    AUTO_CLOSE int seen = open_inside(path);
    if (fstat(seen, &status) < 0)
        return false;
    if (access == ACCESS_NONE && S_ISDIR(status.st_mode))
        return mount_on(seen, seen, "tmpfs", MS_RDONLY | HARMLESS);
    return mount_on(seen, access == ACCESS_NONE ? self.nothing : seen, NULL, MS_BIND | MS_REC) &&
           (access == ACCESS_WRITE || make_read_only(path));
}

bool covers_apply(const char *path, enum access access)
{
    /* An editor may replace the file once more meanwhile. */
    for (int tries = 0; self.can_mount && tries < 8 && !holds(path, access); tries++)
        cover(path, access);
    return holds(path, access);
}
