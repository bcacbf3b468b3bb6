#include "filetree/rules/git_hooks.h"

#include "filetree/rules/git_files.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* Code may have taken away the owner's rights, to keep this from working. */
static void open_up(int folder)
{
    struct stat status;
    AUTO_FREE char *itself = text_format("/proc/self/fd/%d", folder);
    if (itself && fstat(folder, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(itself, status.st_mode | S_IRWXU);
}

static void set_aside(const struct file_rules *rules, const char *path, struct buffer *note)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent_in("/", path + 1, false, &name);
    open_up(folder);
    for (unsigned number = 1; folder >= 0; number++) {
        AUTO_FREE char *other = text_format("%s.untrusted-%u", name, number);
        if (other && fstatat(folder, other, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        if (other && renameat(folder, name, folder, other) == 0)
            buffer_printf(note,
                          " %.200s was renamed to %s, since it could have git run a program "
                          "outside the session.",
                          file_rules_short_path(rules, path), other);
        return;
    }
}

static bool has_only_samples(const char *hooks)
{
    struct stat status;
    if (lstat(hooks, &status) < 0)
        return errno == ENOENT;
    DIR *listing = S_ISDIR(status.st_mode) ? opendir(hooks) : NULL;
    if (!listing)
        return false;
    /* No hook has a dot in its name. */
    const struct dirent *entry;
    while ((entry = readdir(listing)) && strchr(entry->d_name, '.'))
        continue;
    bool has_hook = entry;
    closedir(listing);
    return !has_hook;
}

static void check_folder(const struct file_rules *rules, const char *folder, struct buffer *note)
{
    static const struct {
        const char *name;
        bool (*is_harmless)(const char *path);
    } parts[] = {
        {"hooks", has_only_samples},
        {"config", git_settings_are_plain},
        {"config.worktree", git_settings_are_plain},
    };
    for (size_t i = 0; i < COUNT(parts); i++) {
        AUTO_FREE char *path = text_format("%s/%s", folder, parts[i].name);
        if (path && !parts[i].is_harmless(path))
            set_aside(rules, path, note);
    }
}

static bool is_inside(const struct file_rules *rules, const char *folder)
{
    return folder && file_rules_tree_of(rules, folder);
}

/* Tools leave one to keep git from looking further up. */
static bool is_empty_file(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size;
}

void git_hooks_set_aside(const struct file_rules *rules, const char *git, git_is_users is_users,
                         struct buffer *note)
{
    AUTO_GIT_FOLDERS folders = git_find_folders(git);
    const char *both[] = {folders.own, folders.common};
    for (size_t i = 0; i < COUNT(both); i++)
        if (is_inside(rules, both[i]) && !is_users(rules, both[i]))
            check_folder(rules, both[i], note);
    bool stays_inside = is_inside(rules, folders.own) && is_inside(rules, folders.common);
    bool is_users_worktree = !is_inside(rules, folders.own) && git_points_back(&folders, git);
    if (!stays_inside && !is_users_worktree && !is_empty_file(git))
        set_aside(rules, git, note);
}
