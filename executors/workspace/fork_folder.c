#include "executors/workspace/orders.h"
#include "executors/workspace/private.h"
#include "support/files.h"
#include "support/json.h"
#include "support/remove.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

cellkeep_status fork_folder_make(struct workspace *workspace, const struct workspace *source,
                                 char **inner, cellkeep_error **error)
{
    char token[9];
    text_random(token, sizeof token);
    AUTO_FREE char *run_dir = realpath(source->link->outer[RUN_FOLDER], NULL);
    AUTO_FREE char *path = run_dir ? text_format("%s/work-%s", run_dir, token) : NULL;
    int fd = path && mkdir(path, 0777) == 0
                 ? open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make the fork's work directory");
    workspace->fork_folder = (struct fork_folder){TAKE(path), fd};
    AUTO_FREE char *held = text_format("/proc/%d/fd/%d", (int)getpid(), fd);
    if (held && source->link->traits.has_other_user)
        folder_share(held);
    /* Code could put a link in its place, and so lead the caller out of a closed place. */
    bool is_exposed = source->link->traits.shares_folders &&
                      cellkeep_options_place_is(workspace->link->options, CELLKEEP_PLACE_CLOSED);
    workspace->link->outer[WORK_FOLDER] =
        is_exposed ? TAKE(held) : strdup(workspace->fork_folder.path);
    *inner = text_format("%s/work-%s", source->link->inner[RUN_FOLDER], token);
    return workspace->link->outer[WORK_FOLDER] && *inner ? CELLKEEP_OK : fail_memory(error);
}

static void remove_and_free(void *path)
{
    remove_tree(path);
    free(path);
}

bool fork_folder_remove(struct workspace *workspace)
{
    struct fork_folder *folder = &workspace->fork_folder;
    if (folder->path) {
        close(folder->fd);
        task_start(&folder->removal, workspace->link->loop, remove_and_free, TAKE(folder->path));
    }
    return task_has_ended(&folder->removal);
}
