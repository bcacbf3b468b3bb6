#include "filetree/rules/file_rules.h"

#include "filetree/rules/credentials.h"
#include "filetree/rules/git_files.h"
#include "support/text.h"

#include <errno.h>

#define MAX_SIZE (16 * MIB)

bool file_rules_copy(struct file_rules *rules, const struct file_rules *other)
{
    *rules = (struct file_rules){BUFFER(MAX_SIZE), BUFFER(MAX_SIZE)};
    return buffer_append(&rules->list, buffer_text(&other->list), other->list.size) &&
           buffer_append(&rules->trees, buffer_text(&other->trees), other->trees.size);
}

void file_rules_free(struct file_rules *rules)
{
    buffer_free(&rules->list);
    buffer_free(&rules->trees);
}

bool file_rules_have_failed(const struct file_rules *rules)
{
    return rules->list.failed || rules->trees.failed;
}

const char *file_rules_next(const struct buffer *texts, const char *previous)
{
    size_t at = previous ? (size_t)(previous - texts->data) + strlen(previous) + 1 : 0;
    return at < texts->size ? texts->data + at : NULL;
}

const char *file_rules_find(const struct file_rules *rules, const char *path)
{
    for (const char *rule = NULL; (rule = file_rules_next(&rules->list, rule));)
        if (text_equals(rule + 1, path))
            return rule;
    return NULL;
}

const char *file_rules_tree_of(const struct file_rules *rules, const char *path)
{
    const char *deepest = NULL;
    for (const char *tree = NULL; (tree = file_rules_next(&rules->trees, tree));)
        if (path_below(path, tree) && (!deepest || path_below(tree, deepest)))
            deepest = tree;
    return deepest;
}

const char *file_rules_short_path(const struct file_rules *rules, const char *path)
{
    const char *tree = file_rules_tree_of(rules, path);
    return tree && !text_equals(tree, path) ? path_below(path, tree) : path;
}

void file_rules_add(struct file_rules *rules, const char *path, enum access access)
{
    rules->list.ceiling = MAX_SIZE;
    if (!file_rules_find(rules, path))
        buffer_printf(&rules->list, "%c%s%c", access, path, '\0');
}

void file_rules_add_tree(struct file_rules *rules, const char *path, enum access access)
{
    rules->trees.ceiling = MAX_SIZE;
    if (!text_equals(file_rules_tree_of(rules, path), path))
        buffer_append(&rules->trees, path, strlen(path) + 1);
    file_rules_add(rules, path, access);
}

void file_rules_restrict(struct file_rules *rules, const char *path, enum access access)
{
    AUTO_FREE char *real = path ? path_resolve(path) : NULL;
    if (!real || !file_rules_tree_of(rules, real))
        return;
    enum access before = file_rules_access(rules, real);
    if (before != access && before != ACCESS_NONE)
        file_rules_add(rules, real, access);
}

enum access file_rules_access_in(const struct file_rules *rules, enum access around,
                                 const char *path)
{
    const char *rule = file_rules_find(rules, path);
    if (rule)
        return (enum access)rule[0];
    if (around == ACCESS_NONE || !file_rules_tree_of(rules, path))
        return around;
    if (credentials_are_at(path))
        return ACCESS_NONE;
    return git_is_repository_name(path) ? ACCESS_READ : around;
}

enum access file_rules_access_around(const struct file_rules *rules, const char *path)
{
    enum access access = ACCESS_WRITE;
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return ACCESS_NONE;
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        access = file_rules_access_in(rules, access, copy);
    }
    return access;
}

enum access file_rules_access(const struct file_rules *rules, const char *path)
{
    return file_rules_access_in(rules, file_rules_access_around(rules, path), path);
}

static bool has_rule_inside(const struct file_rules *rules, const char *folder, bool counts_hiding)
{
    for (const char *rule = NULL; (rule = file_rules_next(&rules->list, rule));) {
        const char *rest = path_below(rule + 1, folder);
        if (rest && *rest && (counts_hiding || *rule != ACCESS_NONE))
            return true;
    }
    return false;
}

bool file_rules_reach_into(const struct file_rules *rules, const char *folder)
{
    return has_rule_inside(rules, folder, true);
}

bool file_rules_show_part_of(const struct file_rules *rules, const char *folder)
{
    return has_rule_inside(rules, folder, false);
}

bool file_rules_depend_on(const struct file_rules *rules, const char *folder)
{
    return file_rules_tree_of(rules, folder) &&
           (file_rules_reach_into(rules, folder) || credentials_depend_on(folder));
}

char *path_above(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strndup(path, slash > path ? (size_t)(slash - path) : 1);
}

const char *path_below(const char *path, const char *folder)
{
    size_t size = text_equals(folder, "/") ? 0 : strlen(folder);
    if (strncmp(path, folder, size) != 0 || (size && path[size] && path[size] != '/'))
        return NULL;
    return path + size + (path[size] == '/');
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the parts of the path
char *path_resolve(const char *path)
{
    char *real = realpath(path, NULL);
    const char *slash = strrchr(path, '/');
    if (real || errno != ENOENT || !slash || text_equals(slash, "/.."))
        return real;
    AUTO_FREE char *above = path_above(path);
    AUTO_FREE char *folder = above ? path_resolve(above) : NULL;
    if (!folder || text_among(slash, "/ /."))
        return TAKE(folder);
    return text_format("%s%s", folder[1] ? folder : "", slash);
}
