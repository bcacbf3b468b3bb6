#include "support/files.h"

#include "support/text.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

bool file_read_all(int fd, struct buffer *content)
{
    for (;;) {
        char chunk[16 * KIB];
        ssize_t size = read(fd, chunk, sizeof chunk);
        if (size <= 0)
            return size == 0;
        if (!buffer_append(content, chunk, (size_t)size)) {
            errno = content->size + (size_t)size > content->ceiling ? EFBIG : ENOMEM;
            return false;
        }
    }
}

bool file_read(const char *path, struct buffer *content)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    if ((size_t)status.st_size > content->ceiling) {
        errno = EFBIG;
        return false;
    }
    return file_read_all(fd, content);
}

bool file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool file_create(int folder, const char *name, mode_t mode, const void *data, size_t size)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return false;
    if (file_write_all(fd, data, size))
        return true;
    int cause = errno;
    unlinkat(folder, name, 0);
    errno = cause;
    return false;
}

bool file_flush(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL || errno == ENOTSUP;
}

bool folder_flush(int folder)
{
    AUTO_CLOSE int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? errno == EACCES : file_flush(fd);
}

bool folder_make(const char *path, mode_t mode)
{
    AUTO_FREE char *copy = text_format("%s/", path);
    if (!copy)
        return false;
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(copy, mode) < 0 && errno != EEXIST)
            return false;
    }
    /* With its last slash, the path names a folder or nothing. */
    return access(copy, F_OK) == 0;
}

static struct posix_acl_xattr_entry acl_entry(uint16_t tag, uint16_t permissions)
{
    return (struct posix_acl_xattr_entry){htole16(tag), htole16(permissions), htole32(geteuid())};
}

void folder_share(const char *path)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } inherited = {{htole32(POSIX_ACL_XATTR_VERSION)},
                   {acl_entry(ACL_USER_OBJ, 07), acl_entry(ACL_USER, 07),
                    acl_entry(ACL_GROUP_OBJ, 05), acl_entry(ACL_MASK, 07),
                    acl_entry(ACL_OTHER, 05)}};
    chmod(path, 0777);
    setxattr(path, "system.posix_acl_default", &inherited, sizeof inherited, 0);
}

int folder_open_parent(int root, const char *path, bool create, const char **name)
{
    AUTO_CLOSE int folder = fcntl(root, F_DUPFD_CLOEXEC, 0);
    while (folder >= 0) {
        size_t size = strcspn(path, "/");
        AUTO_FREE char *part = strndup(path, size);
        if (!part)
            return -1;
        if (!size || text_equals(part, "..")) {
            errno = EXDEV;
            return -1;
        }
        if (!path[size])
            break;
        if (create)
            mkdirat(folder, part, 0777);
        AUTO_CLOSE int parent = folder;
        folder = openat(parent, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        path += size + strspn(path + size, "/");
    }
    *name = path;
    return take_descriptor(&folder);
}

int folder_open_parent_in(const char *root, const char *path, bool create, const char **name)
{
    AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return top < 0 ? -1 : folder_open_parent(top, path, create, name);
}
