#include "executors/places/internal.h"
#include "supervisor/common/changes.h"
#include "supervisor/common/draft.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

static cellkeep_status find_work_dir(struct place *place, cellkeep_error **error)
{
    const cellkeep_options *options = place->options;
    const char *given = cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR);
    AUTO_FREE char *temporary = text_format("%s/work", place->host_supervisor->folder);
    bool wants_temporary = cellkeep_options_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR) ||
                           !place->traits.is_bare_host;
    const char *path = given ? given : wants_temporary ? temporary : ".";
    char **found = &place->workspace.outer[WORK_FOLDER];
    if (!path || !folder_make(path, 0777) || !(*found = realpath(path, NULL)))
        return fail_errno(error, CELLKEEP_INVALID, "cannot use the work directory %s",
                          path ? path : "");
    if (text_find_invalid(*found, strlen(*found)))
        return fail(error, CELLKEEP_INVALID, "the path of the work directory is not UTF-8: %s",
                    *found);
    return CELLKEEP_OK;
}

cellkeep_status workspace_open(struct place *place, cellkeep_error **error)
{
    struct workspace *workspace = &place->workspace;
    const char *private_folder = place->host_supervisor->folder;
    workspace->changed = BUFFER(8 * MIB);
    workspace->streamed.waiting = BUFFER(GIB);
    workspace->outer[RUN_FOLDER] = text_format("%s/run", private_folder);
    if (!workspace->outer[RUN_FOLDER] || !folder_make(workspace->outer[RUN_FOLDER], 0700))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a folder in %s",
                          private_folder);
    TRY(workspace->outer[WORK_FOLDER] ? CELLKEEP_OK : find_work_dir(place, error));
    TRY(protection_prepare(place, error));
    return keeping_check(place, error);
}

cellkeep_status workspace_set_folders(struct workspace *workspace, const char *work_dir,
                                      const char *run_dir, cellkeep_error **error)
{
    free(workspace->inner[WORK_FOLDER]);
    free(workspace->inner[RUN_FOLDER]);
    workspace->inner[WORK_FOLDER] = strdup(work_dir);
    workspace->inner[RUN_FOLDER] = strdup(run_dir);
    return workspace->inner[WORK_FOLDER] && workspace->inner[RUN_FOLDER] ? CELLKEEP_OK
                                                                         : fail_memory(error);
}

const char *place_private_folder(const struct place *place)
{
    return place->host_supervisor->folder;
}

const char *place_folder(const struct place *place, enum place_folder folder)
{
    return place->workspace.inner[folder];
}

const char *place_folder_for_caller(const struct place *place, enum place_folder folder)
{
    return place->workspace.outer[folder];
}

bool workspace_is_direct(const struct place *place, enum place_folder folder)
{
    return place->shares_folders && !(folder == WORK_FOLDER && place->traits.guards_work_dir);
}

static const struct workspace_access *access_of(const struct place *place)
{
    return place->shares_folders ? &shared_access : &streamed_access;
}

void workspace_remake(const struct place *place, enum place_folder folder)
{
    if (place->shares_folders)
        folder_make(place->workspace.outer[folder], 0777);
}

void workspace_share(const struct place *place, const char *path)
{
    if (place->traits.has_other_user)
        fchmodat(AT_FDCWD, path, 0777, AT_SYMLINK_NOFOLLOW);
}

cellkeep_status place_check_writable(const struct place *place, cellkeep_error **error)
{
    const char *work_dir = place->workspace.outer[WORK_FOLDER];
    if (place->shares_folders && access(work_dir, W_OK) < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot write to the work directory %s",
                          work_dir);
    return CELLKEEP_OK;
}

void place_begin_files(struct place *place)
{
    struct workspace *workspace = &place->workspace;
    workspace->streamed.unwanted_files += workspace->files_pending;
    workspace->files_pending = 0;
    workspace->file_failure = 0;
}

void place_put_file(struct place *place, enum place_folder folder, const char *path,
                    enum file_use use, const char *data, size_t size)
{
    static const int modes[] = {
        [FILE_PLAIN] = 0666,
        [FILE_HELPER] = 0755 | DRAFT_UNLESS_PRESENT,
        [FILE_SECRET] = 0600,
    };
    struct workspace *workspace = &place->workspace;
    int refusal = protection_refusal(protection_rules_for_files(place), workspace->outer[folder],
                                     path, ACCESS_WRITE);
    if (refusal && folder == WORK_FOLDER) {
        workspace->file_failure = workspace->file_failure ? workspace->file_failure : refusal;
        return;
    }
    const struct workspace_access *access =
        workspace_is_direct(place, folder) ? &shared_access : &streamed_access;
    access->put(place, folder, path, modes[use], data, size);
}

bool place_has_put_files(const struct place *place, int *failure)
{
    *failure = place->workspace.file_failure;
    return !place->workspace.files_pending;
}

void place_remove_file(struct place *place, enum place_folder folder, const char *path)
{
    access_of(place)->remove(place, REQUEST_REMOVE_FILE, folder, path);
}

void place_remove_file_later(struct place *place, enum place_folder folder, const char *path)
{
    access_of(place)->remove(place, REQUEST_REMOVE_FILE_LATER, folder, path);
}

void place_watch_changes(struct place *place)
{
    access_of(place)->watch_changes(place);
}

void place_list_changes(struct place *place, int64_t allowed)
{
    struct workspace *workspace = &place->workspace;
    workspace->is_looking = workspace->is_listing = true;
    workspace->changed_is_complete = false;
    buffer_free(&workspace->changed);
    place_protect_files(place, false);
    access_of(place)->list_changes(place, allowed);
}

bool place_is_listing_changes(const struct place *place)
{
    return place->workspace.is_listing || place->protection.unanswered;
}

void place_take_changes(struct place *place, json_t *result)
{
    struct workspace *workspace = &place->workspace;
    struct buffer *changed = &workspace->changed;
    if (workspace->is_listing && workspace->shared.changes)
        changes_list(workspace->shared.changes, changed);
    else if (workspace->is_listing)
        workspace->streamed.unwanted_lists++;
    workspace->is_looking = workspace->is_listing = false;

    json_t *list = json_array(), *deleted = json_array(), *current = list;
    for (size_t at = 0, size; at < changed->size; at += size + 1) {
        size = strlen(changed->data + at);
        if (size)
            json_array_append_new(current, json_from_bytes(changed->data + at, size));
        else
            current = deleted;
    }
    buffer_free(changed);
    json_object_set_new(result, "changed_files", list);
    json_object_set_new(result, "deleted_files", deleted);
    json_object_set_new(result, "changed_files_complete",
                        json_boolean(workspace->changed_is_complete));
}

void workspace_advance(struct place *place)
{
    if (place->shares_folders)
        shared_access.advance(place);
    if (!workspace_is_direct(place, WORK_FOLDER))
        streamed_access.advance(place);
    protection_advance(place);
    transfers_advance(place);
    keeping_advance(place);
}

static void free_changes(void *changes)
{
    changes_free(changes);
}

void workspace_close(struct place *place)
{
    struct workspace *workspace = &place->workspace;
    workspace->is_looking = workspace->is_listing = false;
    transfers_close(place);
    keeping_close(place);
    if (workspace->shared.changes)
        task_start(&workspace->shared.freeing, place->loop, free_changes,
                   TAKE(workspace->shared.changes));
}

bool workspace_has_closed(struct place *place)
{
    return protection_has_closed(place) && transfers_close(place) && keeping_has_closed(place) &&
           fork_folder_remove(place) && task_has_ended(&place->workspace.shared.freeing);
}

void workspace_free(struct workspace *workspace)
{
    for (size_t folder = 0; folder < COUNT(workspace->outer); folder++) {
        free(workspace->outer[folder]);
        free(workspace->inner[folder]);
    }
    buffer_free(&workspace->changed);
    buffer_free(&workspace->streamed.waiting);
}
