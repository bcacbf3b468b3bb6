/* What code in a closed place may do with the user's files that it is given. What holds at a path
 * holds below it, and the deepest rule wins. Inside a tree, credentials that have no rule of their
 * own are hidden, and such a .git is read-only. Paths are absolute and free of links. */
#pragma once

#include "support/buffer.h"

/* Each is the first byte of a rule's text, and its path is the rest. */
enum access {
    ACCESS_NONE = 'n',
    ACCESS_READ = 'r',
    ACCESS_WRITE = 'w',
};

/* One that is all zeros allows everything. */
struct file_rules {
    /* Texts, each with its NUL: the rules, and the paths of the trees. */
    struct buffer list;
    struct buffer trees;
};

#define AUTO_FILE_RULES CLEANUP(file_rules_free) struct file_rules

/* False when out of memory. */
bool file_rules_copy(struct file_rules *rules, const struct file_rules *other);
void file_rules_free(struct file_rules *rules);
/* Whether a rule or a tree was lost for lack of memory. */
bool file_rules_have_failed(const struct file_rules *rules);

/* Does nothing if the path has a rule. */
void file_rules_add(struct file_rules *rules, const char *path, enum access access);
/* Adds a tree, which may be a single file, and a rule for it. */
void file_rules_add_tree(struct file_rules *rules, const char *path, enum access access);
/* Adds a rule for where a path with links leads, if that is inside a tree and the rule takes a
 * right away. So it is safe with a path of code's making, and with NULL. */
void file_rules_restrict(struct file_rules *rules, const char *path, enum access access);
/* In `list` or `trees`, the text after `previous`, or the first after NULL. NULL at the end. */
const char *file_rules_next(const struct buffer *texts, const char *previous);

/* The text of the rule for just that path, or NULL. */
const char *file_rules_find(const struct file_rules *rules, const char *path);
/* The deepest tree that is or holds the path, or NULL. */
const char *file_rules_tree_of(const struct file_rules *rules, const char *path);
/* The path from its tree on, for a message. */
const char *file_rules_short_path(const struct file_rules *rules, const char *path);
enum access file_rules_access(const struct file_rules *rules, const char *path);
/* What holds in the folder that holds the path. */
enum access file_rules_access_around(const struct file_rules *rules, const char *path);
/* As file_rules_access, given that. */
enum access file_rules_access_in(const struct file_rules *rules, enum access around,
                                 const char *path);
/* Whether there is a rule for something inside the folder. */
bool file_rules_reach_into(const struct file_rules *rules, const char *folder);
/* Whether one of those rules is not to hide. */
bool file_rules_show_part_of(const struct file_rules *rules, const char *folder);
/* Whether something inside the folder would lose its protection if the folder were renamed. */
bool file_rules_depend_on(const struct file_rules *rules, const char *folder);

/* What is left of `path` below `folder`: "" for the folder itself, and NULL if it is not there. */
const char *path_below(const char *path, const char *folder);
/* The path without its last part. NULL when out of memory. */
char *path_above(const char *path);
/* As realpath, but the end of the path need not exist. */
char *path_resolve(const char *path);
