#include "executors/places/sandbox/user_files.h"

#include "filetree/rules/git_files.h"
#include "support/text.h"

#include <sys/stat.h>

static cellkeep_status hide_as_asked(struct mounts *mounts, struct file_rules *rules,
                                     cellkeep_error **error)
{
    for (const char *rule = NULL; (rule = file_rules_next(&rules->list, rule));) {
        const char *path = rule + 1;
        if (*rule != ACCESS_NONE)
            continue;
        /* So that it is hidden again whenever it is replaced. This adds nothing to the list. */
        if (mounts_show(mounts, path) && !file_rules_tree_of(rules, path))
            file_rules_add_tree(rules, path, ACCESS_NONE);
        if (access(path, F_OK) < 0)
            continue;
        mounts_set(mounts, path, MOUNT_HIDDEN, NULL);
        if (mounts_show(mounts, path))
            return fail(error, CELLKEEP_INVALID,
                        "cannot hide %s, which is also given to the sandbox", path);
    }
    return CELLKEEP_OK;
}

/* A .git may be of code's making, so it gives a right only if what it leads to names it too. */
static void protect_repository(struct mounts *mounts, struct file_rules *rules, const char *folder)
{
    AUTO_FREE char *git = text_format("%s/.git", folder);
    struct stat status;
    mounts->failed |= !git;
    if (!git || lstat(git, &status) < 0 || file_rules_access(rules, git) == ACCESS_NONE)
        return;
    const char *rule = file_rules_find(rules, git);
    bool is_writable = rule && *rule == ACCESS_WRITE;
    /* Bubblewrap cannot mount on a link, and the protector can. */
    if (!S_ISLNK(status.st_mode))
        mounts_set(mounts, git, MOUNT_READ, NULL);
    else if (!file_rules_tree_of(rules, git))
        file_rules_add_tree(rules, git, ACCESS_READ);
    AUTO_GIT_FOLDERS folders = git_find_folders(git);
    if (!folders.own || !folders.common)
        return;
    if (git_points_back(&folders, git) && mounts_at(mounts, folders.own) != MOUNT_WRITE &&
        file_rules_access(rules, folders.common) != ACCESS_NONE)
        mounts_set(mounts, folders.common, is_writable ? MOUNT_WRITE : MOUNT_VISIBLE, NULL);
    const char *both[] = {folders.own, folders.common};
    for (size_t i = 0; i < COUNT(both); i++)
        if (!is_writable && mounts_at(mounts, both[i]) == MOUNT_WRITE)
            mounts_set(mounts, both[i], MOUNT_READ, NULL);
}

/* A folder that the user names is shown whole. */
static bool is_named(const struct file_rules *rules, const char *path)
{
    for (const char *rule = NULL; (rule = file_rules_next(&rules->list, rule));)
        if (path_below(path, rule + 1))
            return true;
    return false;
}

static void add_project(const struct mounts *mounts, struct file_rules *rules, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (real && stat(real, &status) == 0 && S_ISDIR(status.st_mode) &&
        !path_below(real, "/usr/lib") && mounts_at(mounts, real) == MOUNT_READ &&
        (!is_named(rules, real) || file_rules_access(rules, real) == ACCESS_NONE))
        file_rules_add_tree(rules, real, ACCESS_READ);
}

cellkeep_status user_files_protect(struct mounts *mounts, struct file_rules *rules,
                                   const json_t *writable, const struct programs *programs,
                                   cellkeep_error **error)
{
    TRY(hide_as_asked(mounts, rules, error));
    for (size_t i = 0; i < json_array_size(writable); i++)
        protect_repository(mounts, rules, json_string_value(json_array_get(writable, i)));
    for (size_t i = 0; i < json_array_size(programs->projects); i++)
        add_project(mounts, rules, json_string_value(json_array_get(programs->projects, i)));
    return file_rules_have_failed(rules) ? fail_memory(error) : CELLKEEP_OK;
}
