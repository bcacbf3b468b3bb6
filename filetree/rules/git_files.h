/* Reading a repository's files to learn what git would run, without running git. `git` is the
 * absolute path of a .git, which may be a folder, a link or a file. */
#pragma once

#include "filetree/rules/file_rules.h"

bool git_is_repository_name(const char *path);

/* Free of links. Both are NULL if it leads nowhere. They differ in a linked worktree. */
struct git_folders {
    char *own;
    char *common;
};

#define AUTO_GIT_FOLDERS CLEANUP(git_folders_free) struct git_folders

struct git_folders git_find_folders(const char *git);
void git_folders_free(struct git_folders *folders);
/* Whether those are the folders of a worktree or submodule that names this .git as its own. */
bool git_points_back(const struct git_folders *folders, const char *git);

/* Makes read-only its folders, its hooks wherever they are, and the settings that it includes. */
void git_restrict(struct file_rules *rules, const char *git);
/* Whether a file of settings is absent, or has only such as `git init` and `git clone` write. */
bool git_settings_are_plain(const char *path);
