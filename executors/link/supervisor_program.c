#include "executors/link/supervisor_program.h"

#include "stream/protocol.h"
#include "support/embedded.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int shared = -1;
static unsigned users;

static bool write_program(int fd, const char *name)
{
    const struct embedded_file *program = embedded_find(name);
    return fd >= 0 && file_write_all(fd, program->data, embedded_size(program));
}

/* Opened anew, since a file that is open for writing cannot be run. */
static int reopen_to_run(int written)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", written);
    AUTO_CLOSE int fd = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    /* Clear of the three that the child's are moved to, which the caller may have closed. */
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int open_in_memory(const char *name)
{
    AUTO_CLOSE int fd = memfd_create(SUPERVISOR_NAME, MFD_CLOEXEC | MFD_EXEC);
    /* Linux before 6.3 does not know the flag, and does not need it. */
    if (fd < 0 && errno == EINVAL)
        fd = memfd_create(SUPERVISOR_NAME, MFD_CLOEXEC);
    return write_program(fd, name) ? reopen_to_run(fd) : -1;
}

static int open_in_folder(const char *name, const char *folder)
{
    AUTO_FREE char *path = text_format("%s/" SUPERVISOR_NAME "-XXXXXX", folder);
    AUTO_CLOSE int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    bool is_made = fd >= 0 && unlink(path) == 0 && write_program(fd, name) && fchmod(fd, 0500) == 0;
    return is_made ? reopen_to_run(fd) : -1;
}

/* A machine that forbids programs in memory often mounts /tmp noexec too. */
static int open_on_disk(const char *name, cellkeep_error **error)
{
    const char *const folders[] = {path_from_env("TMPDIR"), "/tmp",
                                   path_from_env("XDG_RUNTIME_DIR"), "/var/tmp",
                                   path_from_env("HOME")};
    AUTO_BUFFER failures = BUFFER(64 * KIB);
    for (size_t i = 0; i < COUNT(folders); i++) {
        if (!folders[i])
            continue;
        int fd = open_in_folder(name, folders[i]);
        if (fd >= 0)
            return fd;
        buffer_printf(&failures, ", %s (%m)", folders[i]);
    }
    fail(error, CELLKEEP_UNAVAILABLE,
         "cannot start the supervisor from memory (forbidden, as by vm.memfd_noexec=2)%s; set "
         "TMPDIR to a folder that you can write to and that is not mounted noexec",
         buffer_text(&failures));
    return -1;
}

int program_open(const char *name, cellkeep_error **error)
{
    int fd = open_in_memory(name);
    if (fd < 0 && (errno == EACCES || errno == EPERM || errno == ENOSYS))
        return open_on_disk(name, error);
    if (fd < 0)
        fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the supervisor");
    return fd;
}

int program_acquire(cellkeep_error **error)
{
    pthread_mutex_lock(&lock);
    if (!users)
        shared = program_open("/cellkeep-supervisor", error);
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
