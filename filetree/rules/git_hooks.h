/* Code can make a .git where there was none, and the user may later run git there. */
#pragma once

#include "filetree/rules/file_rules.h"

/* Whether code cannot have written to a repository's folder. A .git of its making may lead there.
 */
typedef bool (*git_is_users)(const struct file_rules *rules, const char *folder);

/* Renames whatever in the repository at `git` would have git run a program, and adds a sentence on
 * each to `note`. */
void git_hooks_set_aside(const struct file_rules *rules, const char *git, git_is_users is_users,
                         struct buffer *note);
