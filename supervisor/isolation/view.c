#include "supervisor/isolation/view.h"

#include "supervisor/isolation/copy.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* From <sys/mount.h>, which clashes with Linux's header, and lacks the newer calls before 2.36. */
#define DETACH 2
#define HARMLESS (MS_NOSUID | MS_NODEV)

static void set_modes(int tree, struct mount_attr modes, const char *path)
{
    require(
        syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &modes, sizeof modes),
        ISOLATION_MOUNTS, path);
}

static int take(int at, const char *path, int flags)
{
    return (int)syscall(SYS_open_tree, at, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | flags);
}

int view_take_own(const char *path)
{
    int tree = require(take(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW), ISOLATION_MOUNTS, path);
    set_modes(tree, (struct mount_attr){MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, 0, MS_PRIVATE}, path);
    return tree;
}

int view_take_whole(const char *path)
{
    return require(take(AT_FDCWD, path, AT_RECURSIVE), ISOLATION_MOUNTS, path);
}

static void mount_new(const char *type, const char *path, long flags, const char *options)
{
    require(syscall(SYS_mount, type, path, type, flags, options), ISOLATION_MOUNTS, path);
}

/* Makes the mount point if it is missing, and follows no link to it. */
static void attach(int tree, const char *path)
{
    const char *name = "";
    struct stat status;
    AUTO_CLOSE int above = folder_open_parent_in("/", path + 1, true, &name);
    if (fstat(tree, &status) == 0 && S_ISDIR(status.st_mode))
        mkdirat(above, name, 0700);
    else
        mknodat(above, name, S_IFREG | 0600, 0);
    require(syscall(SYS_move_mount, tree, "", above, name, MOVE_MOUNT_F_EMPTY_PATH),
            ISOLATION_MOUNTS, path);
    close(tree);
}

static void make_devices(void)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"/proc/self/fd/0", "/dev/stdin"},
                                           {"/proc/self/fd/1", "/dev/stdout"},
                                           {"/proc/self/fd/2", "/dev/stderr"},
                                           {"pts/ptmx", "/dev/ptmx"}};
    int trees[COUNT(devices)];
    for (size_t i = 0; i < COUNT(devices); i++)
        trees[i] = view_take_whole(devices[i]);
    mount_new("tmpfs", "/dev", HARMLESS, "mode=755");
    for (size_t i = 0; i < COUNT(devices); i++)
        attach(trees[i], devices[i]);
    for (size_t i = 0; i < COUNT(links); i++)
        require(symlink(links[i][0], links[i][1]), ISOLATION_MOUNTS, links[i][1]);
    mkdir("/dev/shm", 0755);
    mkdir("/dev/pts", 0755);
    mount_new("devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620");
}

void view_follow_source(const struct plan *plan)
{
    const struct buffer *paths = &plan->unshared;
    for (size_t at = 0; at < paths->size; at += strlen(paths->data + at) + 1) {
        AUTO_CLOSE int top = open_below(plan->root, paths->data + at);
        struct mount_attr modes = {.propagation = MS_SHARED};
        /* It may have gone with the file that it was mounted on. */
        if (top >= 0 &&
            syscall(SYS_mount_setattr, top, "", AT_EMPTY_PATH, &modes, sizeof modes) < 0 &&
            errno != EINVAL)
            give_up(ISOLATION_MOUNTS, paths->data + at);
    }
}

void view_lay_out(struct plan *plan)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    /* What the host mounts later would not be read-only. */
    set_modes(root,
              (struct mount_attr){.attr_set = plan->keeps_host ? 0 : MOUNT_ATTR_RDONLY,
                                  .propagation = plan->copies_writable ? MS_SLAVE : MS_PRIVATE},
              "/");
    for (struct part *part = plan->parts; part < plan->parts + plan->count; part++) {
        AUTO_CLOSE int kept = part->kind == PART_KEPT ? open_below(root, part->path) : -1;
        if (kept >= 0)
            part->tree =
                require(take(kept, "", AT_EMPTY_PATH | AT_RECURSIVE), ISOLATION_MOUNTS, part->path);
    }
    if (plan->keeps_host)
        mount_new("tmpfs", "/dev/shm", HARMLESS, NULL);
    else
        make_devices();
    /* The host's has the files of other programs too. */
    AUTO_CLOSE int devices = open("/dev", O_PATH | O_CLOEXEC);
    if (plan->source)
        copy_path(&(struct copying){plan, -1}, "/dev/shm", devices, "shm");
    for (struct part *part = plan->parts; part < plan->parts + plan->count; part++)
        if (part->tree >= 0)
            attach(part->tree, part->path);
}

void view_mount_proc(int hosts, bool is_root)
{
    /* Even with no capabilities, root owns the kernel's settings. */
    static const char *const settings[] = {
        "/proc/sys", "/proc/sysrq-trigger", "/proc/irq",  "/proc/bus",
        "/proc/fs",  "/proc/acpi",          "/proc/scsi", "/proc/asound"};
    /* Linux gives a new /proc only where one is in sight that has nothing covered, and the source's
     * may have. */
    attach(hosts, "/dev/shm");
    mount_new("proc", "/proc", HARMLESS | MS_NOEXEC, NULL);
    require(syscall(SYS_umount2, "/dev/shm", DETACH), ISOLATION_MOUNTS, "/dev/shm");
    for (size_t i = 0; is_root && i < COUNT(settings); i++) {
        if (access(settings[i], F_OK) < 0)
            continue;
        int tree = view_take_whole(settings[i]);
        set_modes(tree, (struct mount_attr){MOUNT_ATTR_RDONLY}, settings[i]);
        attach(tree, settings[i]);
    }
}
