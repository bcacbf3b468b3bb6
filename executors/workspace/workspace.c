/* Single files in a place, and the list of what a block has changed. */
#include "executors/model/provenance.h"
#include "executors/workspace/private.h"
#include "filetree/changes.h"
#include "filetree/draft.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

bool workspace_is_direct(const struct workspace *workspace, enum place_folder folder)
{
    return workspace->link->traits.shares_folders &&
           !(folder == WORK_FOLDER && workspace->link->traits.guards_work_dir);
}

static const struct workspace_access *access_of(const struct workspace *workspace)
{
    return workspace->link->traits.shares_folders ? &shared_access : &streamed_access;
}

cellkeep_status workspace_check_writable(const struct workspace *workspace, cellkeep_error **error)
{
    const char *work_dir = workspace->link->outer[WORK_FOLDER];
    if (workspace->link->traits.shares_folders && access(work_dir, W_OK) < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot write to the work directory %s",
                          work_dir);
    return CELLKEEP_OK;
}

void workspace_begin_files(struct workspace *workspace)
{
    workspace->streamed.unwanted_files += workspace->files_pending;
    workspace->files_pending = 0;
    workspace->file_failure = 0;
}

void workspace_put_file(struct workspace *workspace, enum place_folder folder, const char *path,
                        enum file_use use, const char *data, size_t size)
{
    static const int modes[] = {
        [FILE_PLAIN] = 0666,
        [FILE_HELPER] = 0755 | DRAFT_UNLESS_PRESENT,
        [FILE_SECRET] = 0600,
    };
    int refusal = protection_refusal(protection_rules_for_files(workspace),
                                     workspace->link->outer[folder], path, ACCESS_WRITE);
    if (refusal && folder == WORK_FOLDER) {
        workspace->file_failure = workspace->file_failure ? workspace->file_failure : refusal;
        return;
    }
    const struct workspace_access *access =
        workspace_is_direct(workspace, folder) ? &shared_access : &streamed_access;
    access->put(workspace, folder, path, modes[use], data, size);
}

bool workspace_has_put_files(const struct workspace *workspace, int *failure)
{
    *failure = workspace->file_failure;
    return !workspace->files_pending;
}

void workspace_remove_file(struct workspace *workspace, enum place_folder folder, const char *path)
{
    access_of(workspace)->remove(workspace, REQUEST_REMOVE_FILE, folder, path);
}

void workspace_remove_file_later(struct workspace *workspace, enum place_folder folder,
                                 const char *path)
{
    access_of(workspace)->remove(workspace, REQUEST_REMOVE_FILE_LATER, folder, path);
}

void workspace_watch_changes(struct workspace *workspace)
{
    access_of(workspace)->watch_changes(workspace);
}

void workspace_list_changes(struct workspace *workspace, int64_t allowed)
{
    workspace->is_looking = workspace->is_listing = true;
    workspace->changed_is_complete = false;
    buffer_free(&workspace->changed);
    workspace_protect_files(workspace, false);
    access_of(workspace)->list_changes(workspace, allowed);
}

bool workspace_is_listing_changes(const struct workspace *workspace)
{
    return workspace->is_listing || workspace->protection.unanswered;
}

void workspace_take_changes(struct workspace *workspace, json_t *result)
{
    struct buffer *changed = &workspace->changed;
    if (workspace->is_listing && workspace->shared.changes)
        changes_list(workspace->shared.changes, changed);
    else if (workspace->is_listing)
        workspace->streamed.unwanted_lists++;
    workspace->is_looking = workspace->is_listing = false;

    json_t *list = json_array(), *deleted = json_array(), *current = list;
    json_auto_t *created = json_array();
    for (size_t at = 0, size; at < changed->size; at += size + 1) {
        size = strlen(changed->data + at);
        if (size)
            json_array_append_new(current, json_from_bytes(changed->data + at, size));
        else
            current = current == list ? deleted : created;
    }
    buffer_free(changed);
    json_object_set_new(result, "changed_files", list);
    json_object_set_new(result, "deleted_files", deleted);
    provenance_add_created(result, created);
    json_object_set_new(result, "changed_files_complete",
                        json_boolean(workspace->changed_is_complete));
}
