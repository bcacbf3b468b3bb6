#include "supervisor/shared_memory.h"

#include "support/cleanup.h"
#include "support/text.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#define BYTES_FOR_EACH_FILE 4096

static int open_namespace(const char *pid, const char *kind)
{
    AUTO_FREE char *path = text_format("/proc/%s/ns/%s", pid, kind);
    return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* Bubblewrap can give /dev, which holds /dev/shm, no size. But whoever made the sandbox has every
 * right in the user namespace that owns its mounts, and code has none. */
int shared_memory_cap(const char *pid, const char *bytes)
{
    AUTO_CLOSE int mounts = open_namespace(pid, "mnt");
    AUTO_CLOSE int segments = open_namespace(pid, "ipc");
    AUTO_CLOSE int owner = ioctl(mounts, NS_GET_USERNS);
    if (setns(owner, CLONE_NEWUSER) < 0)
        return 1;
    unsigned long long size = strtoull(bytes, NULL, 10);
    /* System V's segments outlast their processes, and show nowhere else. Only from Linux 5.19 may
     * a namespace's owner set this. */
    AUTO_CLOSE int most_pages = setns(segments, CLONE_NEWIPC) == 0
                                    ? open("/proc/sys/kernel/shmall", O_WRONLY | O_CLOEXEC)
                                    : -1;
    if (most_pages >= 0)
        dprintf(most_pages, "%llu", size / (unsigned)getpagesize());
    AUTO_FREE char *modes =
        text_format("size=%llu,nr_inodes=%llu", size, size / BYTES_FOR_EACH_FILE);
    return !modes || setns(mounts, CLONE_NEWNS) < 0 ||
           mount(NULL, "/dev", NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV, modes) < 0;
}
