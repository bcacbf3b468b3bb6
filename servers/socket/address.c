#include "servers/socket/address.h"

#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* Not under TMPDIR or XDG_RUNTIME_DIR, which differ between one user's shells. */
static cellkeep_status open_folder(bool create, int *folder, cellkeep_error **error)
{
    char usual[64];
    snprintf(usual, sizeof usual, USUAL_SESSION_DIR, geteuid());
    const char *chosen = path_from_env("CELLKEEP_SESSION_DIR"), *path = chosen ? chosen : usual;
    if (create && !folder_make(path, S_IRWXU))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make the sessions' folder %s", path);
    *folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*folder < 0 && errno == ENOENT && !create)
        return CELLKEEP_OK;
    struct stat status;
    if (*folder < 0 || fstat(*folder, &status) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot open the sessions' folder %s", path);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the sessions' folder %s must be yours alone, with mode 700; mend it, or set "
                    "CELLKEEP_SESSION_DIR",
                    path);
    return CELLKEEP_OK;
}

cellkeep_status address_check_name(const char *name, cellkeep_error **error)
{
    size_t size = strspn(name, NAME_CHARACTERS);
    if (size && size <= MAX_NAME_SIZE && !name[size] && !strchr("-.", *name))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_INVALID,
                "a session's name is 1 to %d letters, digits, '_', '-' and '.', and begins with "
                "neither of the last two; '%s' is not",
                MAX_NAME_SIZE, name);
}

void address_make_name(char name[MAX_NAME_SIZE + 1], const char *prefix, const char *wish,
                       int attempt)
{
    const int room_for_number = 12;
    snprintf(name, MAX_NAME_SIZE + 1 - room_for_number, "%s%s", prefix, wish);
    for (char *at = name; *(at += strspn(at, NAME_CHARACTERS));)
        *at = '_';
    if (attempt > 1)
        snprintf(name + strlen(name), room_for_number, "-%d", attempt);
}

/* Through the descriptor, the path fits however long the folder's is. */
static struct sockaddr_un address_of(int folder, const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool is_same_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
        return true;
    errno = EACCES;
    return false;
}

static bool is_socket(int folder, const char *name, ino_t *inode)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (inode)
        *inode = status.st_ino;
    return S_ISSOCK(status.st_mode);
}

/* Locks the folder until it is closed, since a socket that is bound but not yet listening looks
 * like one that a killed server left. Those are removed, with ECONNREFUSED. */
static int reach(int folder, const char *name)
{
    struct sockaddr_un address = address_of(folder, name);
    AUTO_CLOSE int fd = flock(folder, LOCK_EX) == 0 ? new_socket() : -1;
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return is_same_user(fd) ? take_descriptor(&fd) : -1;
    if (errno == ECONNREFUSED && is_socket(folder, name, NULL))
        unlinkat(folder, name, 0);
    return -1;
}

cellkeep_status address_listen(const char *name, struct named_listener *listener,
                               cellkeep_error **error)
{
    AUTO_CLOSE int folder = -1;
    TRY(address_check_name(name, error));
    TRY(open_folder(true, &folder, error));
    AUTO_CLOSE int other = reach(folder, name);
    if (other >= 0 || errno == EAGAIN)
        return fail(error, CELLKEEP_INVALID,
                    "there is a session '%s' already; use it, or 'cellkeep session stop %s'", name,
                    name);
    struct sockaddr_un address = address_of(folder, name);
    AUTO_CLOSE int fd = new_socket();
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0 || !is_socket(folder, name, &listener->inode))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a socket for '%s'", name);
    snprintf(listener->name, sizeof listener->name, "%s", name);
    listener->fd = take_descriptor(&fd);
    return CELLKEEP_OK;
}

void address_release(const struct named_listener *listener)
{
    AUTO_CLOSE int folder = -1;
    ino_t inode;
    /* If someone removed the socket, the name may be another session's by now. */
    if (!open_folder(false, &folder, NULL) && is_socket(folder, listener->name, &inode) &&
        inode == listener->inode)
        unlinkat(folder, listener->name, 0);
}

int address_accept(const struct named_listener *listener)
{
    AUTO_CLOSE int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    return fd >= 0 && is_same_user(fd) ? take_descriptor(&fd) : -1;
}

cellkeep_status address_connect(const char *name, int *fd, cellkeep_error **error)
{
    AUTO_CLOSE int folder = -1;
    TRY(address_check_name(name, error));
    TRY(open_folder(false, &folder, error));
    if (folder >= 0 && (*fd = reach(folder, name)) >= 0)
        return CELLKEEP_OK;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return fail_errno(error, CELLKEEP_BUSY, "cannot reach the session '%s'", name);
    return fail(error, CELLKEEP_UNAVAILABLE,
                "the session '%s' is gone: %s; 'cellkeep session start %s' resumes it if it was "
                "saved, and else makes a new one",
                name,
                errno == ENOENT ? "it was stopped, or never started" : "its process was killed",
                name);
}

cellkeep_status address_list(json_t *names, cellkeep_error **error)
{
    AUTO_CLOSE int folder = -1;
    TRY(open_folder(false, &folder, error));
    struct dirent **entries = NULL;
    int count = folder < 0 ? 0 : scandirat(folder, ".", &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (!address_check_name(entries[i]->d_name, NULL) &&
            is_socket(folder, entries[i]->d_name, NULL))
            json_array_append_new(names, json_string(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return count < 0 ? fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot list the sessions")
                     : CELLKEEP_OK;
}

int address_private_file(void)
{
    AUTO_CLOSE int folder = -1;
    char name[18] = ".";
    text_random(name + 1, sizeof name - 1);
    if (open_folder(false, &folder, NULL))
        return -1;
    int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0)
        unlinkat(folder, name, 0);
    return fd;
}
