#include "sessions/stamp.h"

#include "sessions/store.h"
#include "support/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* RFC 8878, 3.1.2: a skippable frame's magic number and its size, both little-endian. */
#define FRAME_HEAD "\x5C\x2A\x4D\x18\x20\0\0\0"
#define HEAD_SIZE (sizeof FRAME_HEAD - 1)
#define STAMP_SIZE (HEAD_SIZE + STORE_DIGEST_SIZE - 1)

static void make_stamp(const char *stem, char stamp[STAMP_SIZE + 1])
{
    memcpy(stamp, FRAME_HEAD, HEAD_SIZE);
    store_digest(stem, stamp + HEAD_SIZE);
}

bool stamp_add(const char *path, const char *stem)
{
    char stamp[STAMP_SIZE + 1];
    make_stamp(stem, stamp);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    struct stat before;
    if (fd < 0 || fstat(fd, &before) < 0)
        return false;
    return (file_write_all(fd, stamp, STAMP_SIZE) || ftruncate(fd, before.st_size) == 0) &&
           file_flush(fd);
}

bool stamp_is_on(const char *path, const char *stem)
{
    char wanted[STAMP_SIZE + 1], found[STAMP_SIZE];
    make_stamp(stem, wanted);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
           pread(fd, found, STAMP_SIZE, status.st_size - (off_t)STAMP_SIZE) == STAMP_SIZE &&
           memcmp(found, wanted, STAMP_SIZE) == 0;
}
