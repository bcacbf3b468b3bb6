/* The short cut to the files of a place whose folders are the caller's own. */
#include "executors/workspace/private.h"
#include "filetree/changes.h"
#include "filetree/draft.h"
#include "support/text.h"

#include <sys/stat.h>

static void put(struct workspace *workspace, enum place_folder folder, const char *path, int how,
                const char *data, size_t size)
{
    struct draft draft;
    if (!(how & DRAFT_UNLESS_PRESENT))
        link_remake_folder(workspace->link, folder);
    draft_open(&draft, workspace->link->outer[folder], path, how);
    /* Only the caller can enter the folder above, so on the host nothing opens up. */
    if (workspace->link->traits.has_other_user && folder == RUN_FOLDER && draft.fd >= 0)
        fchmod(draft.fd, 0777);
    draft_write(&draft, data, size);
    int failure = draft_finish(&draft);
    if (!workspace->file_failure)
        workspace->file_failure = failure;
}

/* Where code runs under another supervisor, that one is killed with its container. */
static void remove_later(struct workspace *workspace, const char *path)
{
    struct packet request = {REQUEST_REMOVE_FILE_LATER, FILES_CHANNEL, 0,
                             (uint32_t)strlen(path) + 1, path};
    if (workspace->link->stream.fd == workspace->link->host_supervisor->fd)
        stream_send(&workspace->link->stream, request);
    else
        host_supervisor_tell(workspace->link->host_supervisor, request);
}

static void remove_file(struct workspace *workspace, enum packet_type type,
                        enum place_folder folder, const char *path)
{
    AUTO_FREE char *whole = text_format("%s/%s", workspace->link->outer[folder], path);
    if (whole && type == REQUEST_REMOVE_FILE)
        unlink(whole);
    else if (whole)
        remove_later(workspace, whole);
}

static void advance(struct workspace *workspace)
{
    struct changes *changes = workspace->shared.changes;
    if (!workspace->is_looking)
        return;
    if (changes && !changes_advance(changes)) {
        loop_again(workspace->link->loop);
        return;
    }
    if (changes && workspace->is_listing)
        workspace->changed_is_complete = changes_list(changes, &workspace->changed);
    workspace->is_looking = workspace->is_listing = false;
}

static void watch_changes(struct workspace *workspace)
{
    if (!workspace->shared.changes)
        workspace->shared.changes = changes_new(workspace->link->outer[WORK_FOLDER]);
    if (workspace->shared.changes)
        changes_begin_block(workspace->shared.changes);
    workspace->is_looking = true;
    advance(workspace);
}

static void list_changes(struct workspace *workspace, int64_t allowed)
{
    if (workspace->shared.changes)
        changes_end_block(workspace->shared.changes, allowed);
    advance(workspace);
}

const struct workspace_access shared_access = {put, remove_file, watch_changes, list_changes,
                                               advance};
