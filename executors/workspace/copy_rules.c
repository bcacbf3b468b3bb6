#include "executors/workspace/copy_rules.h"

#include "filetree/rules/git_files.h"
#include "filetree/rules/git_hooks.h"
#include "filetree/rules/survey.h"
#include "support/text.h"

#include <errno.h>
#include <sys/stat.h>

bool copy_rules_init(struct copy_rules *self, const struct file_rules *rules)
{
    *self = (struct copy_rules){.repositories = BUFFER(16 * MIB), .credentials = BUFFER(16 * MIB)};
    return file_rules_copy(&self->rules, rules);
}

void copy_rules_free(struct copy_rules *self)
{
    file_rules_free(&self->rules);
    buffer_free(&self->repositories);
    buffer_free(&self->credentials);
}

bool copy_rules_let_in(struct copy_rules *self, const char *work_dir, const char *path)
{
    if (!*path || !file_rules_tree_of(&self->rules, work_dir))
        return true;
    AUTO_FREE char *whole = text_format("%s/%s", work_dir, path);
    if (whole)
        survey_learn(&self->rules, whole);
    return whole && !file_rules_have_failed(&self->rules) &&
           (file_rules_access(&self->rules, whole) != ACCESS_NONE ||
            file_rules_show_part_of(&self->rules, whole));
}

static bool is_below_any(const struct buffer *folders, const char *path)
{
    for (const char *folder = NULL; (folder = file_rules_next(folders, folder));)
        if (path_below(path, folder))
            return true;
    return false;
}

/* As in a shared folder, code may make what has a protected name where the user has nothing. */
static bool admit_if_new(struct copy_rules *self, const char *path)
{
    if (file_rules_find(&self->rules, path) ||
        file_rules_access_around(&self->rules, path) != ACCESS_WRITE ||
        lstat(path, &(struct stat){0}) == 0 || errno != ENOENT)
        return false;
    bool is_repository = git_is_repository_name(path);
    if (!buffer_append(is_repository ? &self->repositories : &self->credentials, path,
                       strlen(path) + 1))
        return false;
    if (is_repository)
        file_rules_add(&self->rules, path, ACCESS_WRITE);
    return true;
}

const char *copy_rules_refuse(struct copy_rules *self, const char *work_dir,
                              const struct file_entry *entry)
{
    if (!file_rules_tree_of(&self->rules, work_dir))
        return NULL;
    AUTO_FREE char *path = text_format("%s/%s", work_dir, entry->path);
    enum access access = path ? file_rules_access(&self->rules, path) : ACCESS_NONE;
    if (access == ACCESS_WRITE) {
        /* A folder that is in the way would be renamed, and so escape its rules. */
        bool replaces = entry->kind == ENTRY_FILE || entry->kind == ENTRY_LINK;
        struct stat status;
        return replaces && lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
                       file_rules_depend_on(&self->rules, path)
                   ? "here it is a folder that holds protected files"
                   : NULL;
    }
    if (path && (is_below_any(&self->credentials, path) ||
                 (entry->kind != ENTRY_GONE && admit_if_new(self, path))))
        return NULL;
    return access == ACCESS_READ ? "it is read-only without --allow-write"
                                 : "it is hidden without --allow-write";
}

static bool is_users(const struct file_rules *rules, const char *folder)
{
    return file_rules_access(rules, folder) != ACCESS_WRITE;
}

void copy_rules_conclude(struct copy_rules *self, struct buffer *note)
{
    buffer_free(&self->credentials);
    for (const char *git = NULL; (git = file_rules_next(&self->repositories, git));)
        git_hooks_set_aside(&self->rules, git, is_users, note);
}
