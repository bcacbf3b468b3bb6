#include "supervisor/undo/clone.h"

#include "filetree/tree.h"
#include "supervisor/undo/disk.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static int make_folder(const struct spot *from, struct spot *to)
{
    if (to->entry.kind == ENTRY_GONE && mkdirat(to->folder, to->name, 0700) < 0)
        return errno;
    spot_look_again(to);
    AUTO_CLOSE int fd = to->entry.kind == ENTRY_FOLDER ? spot_open_file(to, O_PATH) : -1;
    return fd < 0 ? ESTALE : disk_set_status(fd, &from->status);
}

/* What has gone meanwhile, holds no data, or is closed to the code too, is left out. */
static int clone_entry(int root, int copy, const struct file_entry *entry)
{
    AUTO_SPOT from;
    AUTO_SPOT to;
    spot_open_to_read(&from, root, entry->path);
    spot_open(&to, copy, entry->path);
    if (entry->kind == ENTRY_FOLDER && from.entry.kind == ENTRY_FOLDER)
        return *entry->path ? make_folder(&from, &to) : 0;
    bool is_copied = from.entry.kind == ENTRY_FILE || from.entry.kind == ENTRY_LINK ||
                     S_ISFIFO(from.status.st_mode);
    int failure = is_copied ? spot_copy(&from, to.folder, to.name) : 0;
    return failure == EACCES || failure == ENOENT ? 0 : failure;
}

int clone_work_dir(const char *from, const char *to)
{
    AUTO_CLOSE int root = open(from, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int copy =
        root >= 0 && folder_make(to, 0777) ? open(to, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    AUTO(tree) *tree = copy < 0 ? NULL : tree_new(from, TREE_WHOLE);
    if (!tree)
        return errno;
    tree_begin(tree, "");
    for (struct file_entry entry; tree_next(tree, &entry);) {
        int failure = clone_entry(root, copy, &entry);
        if (failure) {
            file_write_all(STDERR_FILENO, entry.path, strlen(entry.path));
            return failure;
        }
    }
    return 0;
}
