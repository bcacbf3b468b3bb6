#include "executors/link/link.h"

#include "support/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

cellkeep_status link_name_folders(struct link *link, const char *work_dir, const char *run_dir,
                                  cellkeep_error **error)
{
    free(link->inner[WORK_FOLDER]);
    free(link->inner[RUN_FOLDER]);
    link->inner[WORK_FOLDER] = strdup(work_dir);
    link->inner[RUN_FOLDER] = strdup(run_dir);
    return link->inner[WORK_FOLDER] && link->inner[RUN_FOLDER] ? CELLKEEP_OK : fail_memory(error);
}

void link_remake_folder(const struct link *link, enum place_folder folder)
{
    if (link->traits.shares_folders)
        folder_make(link->outer[folder], 0777);
}

void link_share_file(const struct link *link, const char *path)
{
    if (link->traits.has_other_user)
        fchmodat(AT_FDCWD, path, 0777, AT_SYMLINK_NOFOLLOW);
}

void link_give_up(struct link *link)
{
    stream_close(&link->stream);
    loop_again(link->loop);
}

void link_clear(struct link *link)
{
    for (size_t folder = 0; folder < COUNT(link->outer); folder++) {
        free(link->outer[folder]);
        free(link->inner[folder]);
    }
    cellkeep_error_free(link->error);
}
