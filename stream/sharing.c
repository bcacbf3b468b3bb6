#include "stream/sharing.h"

#include "support/cleanup.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static int prepare(struct sockaddr_un *address, const char *work_dir, const char *run_dir)
{
    struct stat work;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (stat(work_dir, &work) < 0)
        return -1;
    snprintf(address->sun_path, sizeof address->sun_path, "%s/%jx-%jx", run_dir,
             (uintmax_t)work.st_dev, (uintmax_t)work.st_ino);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

void sharing_offer(const char *work_dir, const char *run_dir)
{
    struct sockaddr_un address;
    int fd = prepare(&address, work_dir, run_dir);
    /* A container before this one may have left it. */
    unlink(address.sun_path);
    /* The caller may be another user. */
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0)
        chmod(address.sun_path, 0777);
}

bool sharing_works(const char *work_dir, const char *run_dir)
{
    struct sockaddr_un address;
    AUTO_CLOSE int fd = prepare(&address, work_dir, run_dir);
    bool works = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    unlink(address.sun_path);
    return works;
}
