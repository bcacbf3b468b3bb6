#include "filetree/rules/survey.h"

#include "filetree/rules/credentials.h"
#include "filetree/rules/git_files.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

/* What is in these is not the user's own, and is most of a project's files. */
#define INSTALLED_FOLDERS "node_modules site-packages dist-packages __pycache__"

static bool has_protected_name(const char *path)
{
    return git_is_repository_name(path) || credentials_are_at(path);
}

void survey_learn(struct file_rules *rules, const char *path)
{
    if (!has_protected_name(path))
        return;
    enum access access = file_rules_access(rules, path);
    if (access == ACCESS_NONE)
        file_rules_restrict(rules, path, ACCESS_NONE);
    else if (access == ACCESS_READ && git_is_repository_name(path))
        git_restrict(rules, path);
}

/* A DT_ value; DT_UNKNOWN if nothing is there. */
static int type_of(const char *path)
{
    const char *name;
    struct stat status;
    AUTO_CLOSE int folder = folder_open_parent_in("/", path + 1, false, &name);
    return folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0
               ? (int)IFTODT(status.st_mode)
               : DT_UNKNOWN;
}

static bool leads_to_allowed_file(const struct file_rules *rules, const char *link)
{
    AUTO_FREE char *real = realpath(link, NULL);
    const char *rule = real ? file_rules_find(rules, real) : NULL;
    return rule && *rule != ACCESS_NONE;
}

static void visit(const struct survey *survey, const char *path, enum access around, int type);

// NOLINTNEXTLINE(misc-no-recursion): bounded by PATH_MAX
static void visit_inside(const struct survey *survey, const char *folder, enum access access)
{
    bool has_rules = file_rules_reach_into(survey->rules, folder);
    AUTO_BUFFER path = BUFFER(PATH_MAX);
    buffer_printf(&path, "%s/", folder);
    size_t start = path.size;
    struct dirent **entries = NULL;
    int count = start ? scandir(folder, &entries, NULL, NULL) : 0;
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        buffer_resize(&path, start);
        if (text_equals(entry->d_name, ".") || text_equals(entry->d_name, "..") ||
            !buffer_add(&path, entry->d_name))
            continue;
        int type = entry->d_type == DT_UNKNOWN ? type_of(path.data) : entry->d_type;
        if (type == DT_DIR || has_rules || has_protected_name(path.data))
            visit(survey, path.data, access, type);
    }
    free(entries);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by PATH_MAX
static void visit(const struct survey *survey, const char *path, enum access around, int type)
{
    struct file_rules *rules = survey->rules;
    enum access access = file_rules_access_in(rules, around, path);
    bool is_repository = git_is_repository_name(path) && access == ACCESS_READ;
    if (type == DT_UNKNOWN ||
        (is_repository && survey->trusts && !survey->trusts(survey->data, path)) ||
        (access == ACCESS_NONE && type == DT_LNK && leads_to_allowed_file(rules, path)))
        return;
    survey_learn(rules, path);
    /* A hidden folder that has something to show is made read-only, and the rest is hidden in it.
     */
    bool is_opened = type == DT_DIR && (access == ACCESS_NONE ? file_rules_show_part_of(rules, path)
                                                              : file_rules_reach_into(rules, path));
    bool needs_mount =
        access != around || access == ACCESS_NONE ||
        (type == DT_DIR && access == ACCESS_WRITE && file_rules_depend_on(rules, path));
    if (needs_mount && survey->take)
        survey->take(survey->data, path, access == ACCESS_NONE && is_opened ? ACCESS_READ : access,
                     type);
    bool is_installed =
        text_among(basename(path), INSTALLED_FOLDERS) && !file_rules_find(rules, path);
    if (type != DT_DIR || ((access == ACCESS_NONE || is_repository || is_installed) && !is_opened))
        return;
    if (survey->enter)
        survey->enter(survey->data, path);
    visit_inside(survey, path, access);
}

static void walk(const struct survey *survey, const char *path)
{
    if (file_rules_tree_of(survey->rules, path))
        visit(survey, path, file_rules_access_around(survey->rules, path), type_of(path));
}

/* What a rule names may have been passed before it was learnt, and so may the folders on the way.
 */
static void go_back_to(const struct survey *survey, const char *rule)
{
    AUTO_FREE char *path = strdup(rule + 1);
    for (char *slash = path; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (survey->take && file_rules_tree_of(survey->rules, path) && type_of(path) == DT_DIR &&
            file_rules_access(survey->rules, path) == ACCESS_WRITE)
            survey->take(survey->data, path, ACCESS_WRITE, DT_DIR);
    }
    if (path)
        walk(survey, path);
}

void survey_walk(const struct survey *survey, const char *path)
{
    const struct file_rules *rules = survey->rules;
    size_t known = rules->list.size;
    if (path)
        walk(survey, path);
    for (const char *tree = NULL; !path && (tree = file_rules_next(&rules->trees, tree));)
        walk(survey, tree);
    for (; known < rules->list.size; known += strlen(rules->list.data + known) + 1)
        go_back_to(survey, rules->list.data + known);
}
