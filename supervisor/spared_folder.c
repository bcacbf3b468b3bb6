#include "supervisor/spared_folder.h"

#include "supervisor/isolation/user_namespace.h"
#include "support/cleanup.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

static bool enter_own_mounts(void)
{
    AUTO_CLOSE int self = open("/proc/self", O_PATH | O_CLOEXEC);
    return (unshare(CLONE_NEWNS) == 0 ||
            (user_namespace_enter(self) && unshare(CLONE_NEWNS) == 0)) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

/* AppArmor can allow a user namespace and then nothing in it, and there is no way back out. */
static bool may_have_own_mounts(void)
{
    int status = -1;
    pid_t trial = fork();
    if (trial == 0)
        _exit(!enter_own_mounts());
    return trial > 0 && waitpid(trial, &status, 0) == trial && status == 0;
}

static bool make_mount_of(const char *path)
{
    return path && mount(path, path, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static void set_hidden_folders_apart(const char *path)
{
    DIR *listing = opendir(path);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (entry->d_type != DT_DIR || *name != '.' || text_among(name, ". .."))
            continue;
        AUTO_FREE char *hidden = text_format("%s/%s", path, name);
        make_mount_of(hidden);
    }
    if (listing)
        closedir(listing);
}

void spared_folder_protect(const char *path)
{
    struct statvfs modes;
    if (statvfs(path, &modes) < 0 || !may_have_own_mounts() || !enter_own_mounts() ||
        !make_mount_of(path))
        return;
    set_hidden_folders_apart(path);
    /* A user namespace may not lift these, which have the same values in both calls. */
    unsigned long kept = modes.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, NULL);
}
