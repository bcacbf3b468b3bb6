#include "supervisor/undo/displaced.h"

#include "filetree/own_files.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define DRAFT DRAFT_PREFIX "kept"

static bool is_kept_as(const struct spot *spot, const struct spot *kept)
{
    if (spot->entry.kind != kept->entry.kind)
        return false;
    if (spot->entry.kind == ENTRY_LINK)
        return text_equals(spot->target, kept->target);
    AUTO_CLOSE int fd = spot_force_open_file(spot, O_RDONLY);
    AUTO_CLOSE int other = spot_force_open_file(kept, O_RDONLY);
    return disk_has_same_content(fd, other);
}

int displaced_keep(const char *kept_dir, const char *path, const struct spot *spot, bool is_to_go)
{
    const char *name;
    char later_name[NAME_MAX + 1];
    if (mkdir(kept_dir, 0700) < 0 && errno != EEXIST)
        return errno;
    AUTO_SPOT kept = {.folder = folder_open_parent_in(kept_dir, path, true, &name),
                      .folder_mode = -1};
    if (kept.folder < 0)
        return errno;
    kept.name = name;
    for (int number = 1; spot_look_again(&kept), kept.entry.kind != ENTRY_GONE; number++) {
        if (kept.entry.kind == ENTRY_FAILED)
            return kept.entry.failure;
        if (is_kept_as(spot, &kept))
            return 0;
        snprintf(later_name, sizeof later_name, "%.*s.later-%d", NAME_MAX - 20, name, number);
        kept.name = later_name;
    }
    if (is_to_go && spot->status.st_nlink == 1 &&
        linkat(spot->folder, spot->name, kept.folder, kept.name, 0) == 0)
        return 0;
    unlinkat(kept.folder, DRAFT, 0);
    int failure = spot_copy(spot, kept.folder, DRAFT);
    return failure || renameat(kept.folder, DRAFT, kept.folder, kept.name) == 0 ? failure : errno;
}
