#include "executors/places/supervisor_program.h"

#include "supervisor/common/protocol.h"
#include "support/embedded.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int shared = -1;
static unsigned users;

static int open_program(void)
{
    const struct embedded_file *program = embedded_find("/cellkeep-supervisor");
    AUTO_CLOSE int fd = memfd_create(SUPERVISOR_NAME, MFD_CLOEXEC | MFD_EXEC);
    /* Linux before 6.3 does not know the flag, and does not need it. */
    if (fd < 0 && errno == EINVAL)
        fd = memfd_create(SUPERVISOR_NAME, MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, program->data, embedded_size(program)))
        return -1;
    /* Clear of the three that the child's are moved to, which the caller may have closed. */
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int program_acquire(void)
{
    pthread_mutex_lock(&lock);
    if (!users)
        shared = open_program();
    int fd = shared;
    users += fd >= 0;
    pthread_mutex_unlock(&lock);
    return fd;
}

void program_release(void)
{
    pthread_mutex_lock(&lock);
    if (--users == 0)
        close_descriptor(&shared);
    pthread_mutex_unlock(&lock);
}
