#include "executors/workspace/private.h"
#include "filetree/changes.h"
#include "support/files.h"
#include "support/text.h"

static struct workspace closed_workspace(struct link *link)
{
    return (struct workspace){link, .changed = BUFFER(8 * MIB), .streamed.waiting = BUFFER(GIB)};
}

struct workspace *workspace_new(struct link *link)
{
    struct workspace *workspace = malloc(sizeof *workspace);
    if (workspace)
        *workspace = closed_workspace(link);
    return workspace;
}

void workspace_free(struct workspace *workspace)
{
    free(workspace);
}

static cellkeep_status find_work_dir(struct workspace *workspace, cellkeep_error **error)
{
    const cellkeep_options *options = workspace->link->options;
    const char *given = cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR);
    AUTO_FREE char *temporary = text_format("%s/work", workspace->link->host_supervisor->folder);
    bool wants_temporary = cellkeep_options_place_is(options, CELLKEEP_PLACE_TEMPORARY);
    const char *path = given ? given : wants_temporary ? temporary : ".";
    char **found = &workspace->link->outer[WORK_FOLDER];
    if (!path || !folder_make(path, 0777) || !(*found = realpath(path, NULL)))
        return fail_errno(error, CELLKEEP_INVALID, "cannot use the work directory %s",
                          path ? path : "");
    if (text_find_invalid(*found, strlen(*found)))
        return fail(error, CELLKEEP_INVALID, "the path of the work directory is not UTF-8: %s",
                    *found);
    return CELLKEEP_OK;
}

cellkeep_status workspace_open(struct workspace *workspace, cellkeep_error **error)
{
    const char *private_folder = workspace->link->host_supervisor->folder;
    workspace->link->outer[RUN_FOLDER] = text_format("%s/run", private_folder);
    if (!workspace->link->outer[RUN_FOLDER] ||
        !folder_make(workspace->link->outer[RUN_FOLDER], 0700))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a folder in %s",
                          private_folder);
    TRY(workspace->link->outer[WORK_FOLDER] ? CELLKEEP_OK : find_work_dir(workspace, error));
    TRY(protection_prepare(workspace, error));
    return keeping_check(workspace, error);
}

cellkeep_status workspace_inherit(struct workspace *workspace, const struct workspace *source,
                                  bool fresh, char **own_folder, cellkeep_error **error)
{
    if (!fresh && workspace_undoes_files(workspace)) {
        workspace->link->traits.has_work_dir_mounted = false;
        TRY(fork_folder_make(workspace, source, own_folder, error));
    } else {
        transfers_inherit(workspace, source);
        workspace->link->outer[WORK_FOLDER] =
            fresh ? NULL : strdup(source->link->outer[WORK_FOLDER]);
    }
    return protection_inherit(workspace, source) ? CELLKEEP_OK : fail_memory(error);
}

void workspace_part_from_source(struct workspace *workspace)
{
    workspace->protection.is_inherited = true;
}

struct file_rules *workspace_rules(struct workspace *workspace)
{
    return &workspace->protection.rules;
}

void workspace_adopt_rules(struct workspace *workspace, struct file_rules *rules)
{
    file_rules_free(&workspace->protection.rules);
    workspace->protection.rules = *rules;
    workspace->protection.is_covered = true;
    *rules = (struct file_rules){0};
}

void workspace_let_go(struct workspace *workspace)
{
    protection_let_go(workspace);
}

bool workspace_has_opened(struct workspace *workspace)
{
    return protection_open(workspace) && transfers_fill(workspace);
}

bool workspace_is_preparing(const struct workspace *workspace)
{
    return protection_is_preparing(workspace) || workspace_is_transferring(workspace) ||
           workspace_is_keeping_files(workspace);
}

bool workspace_has_caught_up(const struct workspace *workspace)
{
    return !workspace->is_looking && !workspace->protection.unanswered;
}

void workspace_advance(struct workspace *workspace)
{
    if (workspace->link->traits.shares_folders)
        shared_access.advance(workspace);
    if (!workspace_is_direct(workspace, WORK_FOLDER))
        streamed_access.advance(workspace);
    protection_advance(workspace);
    transfers_advance(workspace);
    keeping_advance(workspace);
}

static void free_changes(void *changes)
{
    changes_free(changes);
}

void workspace_close(struct workspace *workspace)
{
    workspace->is_looking = workspace->is_listing = false;
    transfers_close(workspace);
    keeping_close(workspace);
    if (workspace->shared.changes)
        task_start(&workspace->shared.freeing, workspace->link->loop, free_changes,
                   TAKE(workspace->shared.changes));
}

bool workspace_has_closed(struct workspace *workspace, int64_t deadline)
{
    if (!protection_has_closed(workspace, deadline) || !transfers_close(workspace) ||
        !keeping_has_closed(workspace, deadline) || !fork_folder_remove(workspace) ||
        !task_has_ended(&workspace->shared.freeing))
        return false;
    protection_free(&workspace->protection);
    buffer_free(&workspace->changed);
    buffer_free(&workspace->streamed.waiting);
    *workspace = closed_workspace(workspace->link);
    return true;
}
