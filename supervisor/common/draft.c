#include "supervisor/common/draft.h"

#include "supervisor/common/own_files.h"
#include "support/clock.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool create(struct draft *draft, const char *name, mode_t mode)
{
    draft->fd = openat(draft->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777);
    return draft->fd >= 0;
}

static bool begin(struct draft *draft, const char *root, const char *path, int how)
{
    const char *name;
    struct stat old;
    AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0 || (draft->folder = folder_open_parent(top, path, true, &name)) < 0 ||
        !(draft->name = strdup(name)))
        return false;
    if (fstatat(draft->folder, name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return create(draft, name, (mode_t)how);
    if (how & DRAFT_UNLESS_PRESENT)
        return true;
    if (!S_ISREG(old.st_mode)) {
        errno = S_ISDIR(old.st_mode) ? EISDIR : ELOOP;
        return false;
    }
    snprintf(draft->temporary_name, sizeof draft->temporary_name, CODE_FILE_PREFIX "%x-%llx",
             (unsigned)gettid(), (unsigned long long)clock_now());
    return create(draft, draft->temporary_name, old.st_mode);
}

void draft_open(struct draft *draft, const char *root, const char *path, int how)
{
    *draft = (struct draft){.folder = -1, .fd = -1};
    if (!begin(draft, root, path, how))
        draft->failure = errno;
}

void draft_write(struct draft *draft, const char *data, size_t size)
{
    if (!draft->failure && draft->fd >= 0 && !file_write_all(draft->fd, data, size))
        draft->failure = errno;
}

int draft_finish(struct draft *draft)
{
    bool replaces = *draft->temporary_name;
    if (!draft->failure && replaces &&
        renameat(draft->folder, draft->temporary_name, draft->folder, draft->name) < 0)
        draft->failure = errno;
    if (draft->failure && draft->fd >= 0)
        unlinkat(draft->folder, replaces ? draft->temporary_name : draft->name, 0);
    close_descriptor(&draft->fd);
    close_descriptor(&draft->folder);
    free(TAKE(draft->name));
    return draft->failure;
}
