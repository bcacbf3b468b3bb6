#include "executors/places/container/docker/covers.h"

#include "filetree/rules/git_files.h"
#include "filetree/rules/survey.h"
#include "support/json.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

/* By path, each with its access and whether it is a folder. */
struct findings {
    json_t *paths;
    bool failed;
};

/* An engine would follow a link. */
static void take(void *data, const char *path, enum access access, int type)
{
    struct findings *findings = data;
    if (type != DT_LNK)
        findings->failed |= json_object_set_new_nocheck(findings->paths, path,
                                                        json_pack("[ib]", access, type == DT_DIR));
}

static enum access access_of(const json_t *found)
{
    return (enum access)json_integer_value(json_array_get(found, 0));
}

static bool is_in_hidden_folder(const json_t *paths, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (access_of(json_member(paths, path, (size_t)(slash - path))) == ACCESS_NONE)
            return true;
    return false;
}

static json_t *bind_mount(const char *source, const char *target, enum access access)
{
    return json_pack("{ss ss ss sb}", "Type", "bind", "Source", source, "Target", target,
                     "ReadOnly", access != ACCESS_WRITE);
}

/* Podman would fill a tmpfs with what it covers, and /dev/null takes writes without a word. */
static json_t *hiding_mount(const struct settings *settings, const char *target, bool is_folder)
{
    if (!settings->shares_folders && is_folder)
        return json_pack("{ss ss sb s{sb}}", "Type", "volume", "Target", target, "ReadOnly", true,
                         "VolumeOptions", "NoCopy", true);
    if (!settings->shares_folders)
        return bind_mount("/dev/null", target, ACCESS_NONE);
    AUTO_FREE char *source =
        text_format("%s-%s", settings->run_dir, is_folder ? "empty" : "closed");
    if (!source ||
        ((is_folder ? mkdir(source, 0555) : mknod(source, S_IFSOCK, 0)) < 0 && errno != EEXIST))
        return NULL;
    return bind_mount(source, target, ACCESS_NONE);
}

/* The .git of a linked worktree names a folder of the main one, without which git cannot work. */
static void add_main_repository(json_t *mounts, const struct settings *settings)
{
    AUTO_FREE char *git = text_format("%s/.git", settings->work_dir);
    if (!git || !settings->shares_folders)
        return;
    AUTO_GIT_FOLDERS folders = git_find_folders(git);
    enum access access = file_rules_access(&settings->rules, git);
    if (git_points_back(&folders, git) && !path_below(folders.common, settings->work_dir) &&
        !text_equals(folders.own, folders.common) && access != ACCESS_NONE &&
        file_rules_access(&settings->rules, folders.common) != ACCESS_NONE)
        json_array_append_new(mounts, bind_mount(folders.common, folders.common, access));
}

cellkeep_status covers_add(json_t *mounts, struct settings *settings, const char *source,
                           cellkeep_error **error)
{
    if (!settings->rules.trees.size)
        return CELLKEEP_OK;
    json_auto_t *paths = json_object();
    struct findings findings = {paths};
    survey_walk(&(struct survey){&settings->rules, &findings, .take = take}, NULL);
    if (findings.failed || file_rules_have_failed(&settings->rules))
        return fail_memory(error);
    const char *path;
    json_t *found;
    json_object_foreach(paths, path, found) {
        const char *rest = path_below(path, settings->work_dir);
        if (!rest || !*rest || is_in_hidden_folder(paths, path))
            continue;
        AUTO_FREE char *from = text_format("%s/%s", source, rest);
        AUTO_FREE char *to = text_format("%s/%s", container_work_dir(settings->options), rest);
        json_t *mount = access_of(found) == ACCESS_NONE
                            ? hiding_mount(settings, to, json_is_true(json_array_get(found, 1)))
                            : bind_mount(from, to, access_of(found));
        if (json_array_append_new(mounts, mount) < 0)
            return fail(error, CELLKEEP_INVALID, "cannot protect %s in a container%s", path,
                        text_find_invalid(rest, strlen(rest)) ? ": its path is not UTF-8" : "");
    }
    add_main_repository(mounts, settings);
    return CELLKEEP_OK;
}
