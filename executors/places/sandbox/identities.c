#include "executors/places/sandbox/identities.h"

#include "support/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* No link is followed. NULL if there is no such file. */
static json_t *identify(const char *root, const char *path, bool must_be_mount)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent_in(root, path + 1, false, &name);
    struct statx file;
    if (folder < 0 || statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_INO, &file) < 0 ||
        (must_be_mount && file.stx_attributes_mask & ~file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return NULL;
    return json_sprintf("%u:%u:%llu", file.stx_dev_major, file.stx_dev_minor,
                        (unsigned long long)file.stx_ino);
}

bool identities_note(json_t *identities, const char *source, const char *path)
{
    return json_object_set_new_nocheck(identities, path, identify("/", source, false)) == 0;
}

const char *identities_find_changed(json_t *identities, pid_t pid)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", (int)pid);
    const char *path;
    json_t *wanted;
    json_object_foreach(identities, path, wanted) {
        json_auto_t *found = identify(root, path, true);
        if (!json_equal(found, wanted))
            return path;
    }
    return NULL;
}
