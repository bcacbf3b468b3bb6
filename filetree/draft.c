#include "filetree/draft.h"

#include "filetree/entry.h"
#include "filetree/own_files.h"
#include "support/clock.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static void name_temporarily(struct draft *draft)
{
    snprintf(draft->temporary_name, sizeof draft->temporary_name, DRAFT_PREFIX "%x-%llx",
             (unsigned)gettid(), (unsigned long long)clock_now());
}

/* A file without a name leaves nothing even if its writer is killed. Not every file system has
 * those. */
static bool create(struct draft *draft, mode_t mode)
{
    draft->fd = openat(draft->folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, mode & 0777);
    if (draft->fd >= 0)
        return true;
    name_temporarily(draft);
    draft->fd = openat(draft->folder, draft->temporary_name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                       mode & 0777);
    return draft->fd >= 0;
}

/* Some file systems have no modes, which is no reason to lose the content. */
static bool set_mode(const struct draft *draft, mode_t mode)
{
    return fchmod(draft->fd, mode) == 0 || errno == EPERM || errno == ENOTSUP || errno == ENOSYS;
}

/* Goes down the path as far as its folders exist. */
static bool find_folder(struct draft *draft, const char *root, const char *path)
{
    draft->folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (const char *slash; draft->folder >= 0 && (slash = strchr(path, '/'));) {
        const char *name;
        AUTO_FREE char *inside = text_format("%.*s/.", (int)(slash - path), path);
        int next = inside ? folder_open_parent(draft->folder, inside, false, &name) : -1;
        if (next < 0 && errno == ENOENT)
            break;
        close(draft->folder);
        draft->folder = next;
        path = slash + strspn(slash, "/");
    }
    return draft->folder >= 0 && (draft->name = strdup(path));
}

static bool begin(struct draft *draft, const char *root, const char *path, int how)
{
    const char *name;
    struct stat old;
    if (!find_folder(draft, root, path))
        return false;
    if (how & DRAFT_EXACT)
        return create(draft, 0600) && set_mode(draft, how & 0777);
    AUTO_CLOSE int parent = folder_open_parent(draft->folder, draft->name, false, &name);
    if (parent < 0 || fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && create(draft, (mode_t)how);
    if (how & DRAFT_UNLESS_PRESENT)
        return true;
    if (!S_ISREG(old.st_mode)) {
        errno = S_ISDIR(old.st_mode) ? EISDIR : S_ISLNK(old.st_mode) ? ELOOP : ENXIO;
        return false;
    }
    return create(draft, old.st_mode);
}

void draft_open(struct draft *draft, const char *root, const char *path, int how)
{
    *draft = DRAFT_NONE;
    draft->how = how;
    if (!begin(draft, root, path, how))
        draft->failure = errno;
}

void draft_write(struct draft *draft, const char *data, size_t size)
{
    if (!draft->failure && draft->fd >= 0 && !file_write_all(draft->fd, data, size))
        draft->failure = errno;
}

void draft_set_time(struct draft *draft, int64_t modified)
{
    int64_t rest = (modified % SECOND + SECOND) % SECOND;
    struct timespec time = {modified / SECOND - (modified % SECOND < 0), rest};
    if (draft->fd >= 0)
        futimens(draft->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, time});
}

static bool give_name(struct draft *draft, int parent, const char *name)
{
    if (!*draft->temporary_name) {
        char itself[32];
        snprintf(itself, sizeof itself, "/proc/self/fd/%d", draft->fd);
        if (linkat(AT_FDCWD, itself, parent, name, AT_SYMLINK_FOLLOW) == 0)
            return true;
        name_temporarily(draft);
        if (linkat(AT_FDCWD, itself, draft->folder, draft->temporary_name, AT_SYMLINK_FOLLOW) < 0)
            return false;
    }
    return renameat(draft->folder, draft->temporary_name, parent, name) == 0;
}

static bool put_in_place(struct draft *draft)
{
    const char *name;
    AUTO_CLOSE int parent = folder_open_parent(draft->folder, draft->name, true, &name);
    if (parent < 0)
        return false;
    if (!(draft->how & DRAFT_FLUSHED) && entry_look(parent, name, NULL).kind != ENTRY_FILE)
        return give_name(draft, parent, name);
    return file_flush(draft->fd) && give_name(draft, parent, name) && folder_flush(parent);
}

int draft_finish(struct draft *draft)
{
    if (!draft->failure && draft->fd >= 0 && !put_in_place(draft))
        draft->failure = errno;
    if (draft->failure && draft->fd >= 0 && *draft->temporary_name)
        unlinkat(draft->folder, draft->temporary_name, 0);
    if (!draft->failure && draft->fd >= 0)
        draft->version = entry_look(draft->fd, "", NULL).version;
    close_descriptor(&draft->fd);
    close_descriptor(&draft->folder);
    free(TAKE(draft->name));
    return draft->failure;
}

void draft_abandon(struct draft *draft)
{
    if (!draft->failure)
        draft->failure = ECANCELED;
    draft_finish(draft);
}
