#include "executors/workspace/given_rules.h"

#include "executors/model/options.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>

/* Users below this are the system's, and their homes are such as /var/www. */
#define FIRST_PERSON 1000

static bool holds(const char *folder, const char *path)
{
    AUTO_FREE char *real = path && *path == '/' ? realpath(path, NULL) : NULL;
    return real && path_below(real, folder);
}

static bool holds_home_of(const char *folder, uid_t user)
{
    struct passwd entry, *found = NULL;
    char room[4 * KIB];
    getpwuid_r(user, &entry, room, sizeof room, &found);
    return found && holds(folder, found->pw_dir);
}

static cellkeep_status refuse_home(const char *work_dir, cellkeep_error **error)
{
    struct stat status;
    bool is_a_persons =
        stat(work_dir, &status) == 0 && (status.st_uid == 0 || status.st_uid >= FIRST_PERSON);
    if (holds(work_dir, path_from_env("HOME")) || holds(work_dir, "/home") ||
        holds_home_of(work_dir, geteuid()) ||
        (is_a_persons && holds_home_of(work_dir, status.st_uid)))
        return fail(error, CELLKEEP_INVALID,
                    "cannot use the work directory %s: it is a home or holds one, where code could "
                    "read private files and change what a login runs; name a folder inside it with "
                    "--work-dir, or leave that out for a temporary one",
                    work_dir);
    return CELLKEEP_OK;
}

static bool exists(const char *path)
{
    return path && lstat(path, &(struct stat){0}) == 0;
}

static char *in_work_dir(const char *given, const char *work_dir)
{
    return *given == '/' ? strdup(given) : text_format("%s/%s", work_dir, given);
}

/* Where both folders have it, it is the work directory's only if that one needs the flag. */
char *given_rules_find_allowed(const char *given, const char *work_dir)
{
    AUTO_FREE char *here = path_absolute(given), *there = in_work_dir(given, work_dir);
    AUTO_FILE_RULES by_name = {0};
    file_rules_add_tree(&by_name, work_dir, ACCESS_WRITE);
    bool is_there = !path_below(given, "..") && exists(there) &&
                    (!exists(here) || file_rules_access(&by_name, there) != ACCESS_WRITE);
    return is_there ? TAKE(there) : TAKE(here);
}

struct request {
    struct file_rules *rules;
    const cellkeep_options *options;
    const char *work_dir;
    bool is_sandbox;
};

static cellkeep_status fail_to_find(const char *flag, const char *given, cellkeep_error **error)
{
    return fail_errno(error, CELLKEEP_INVALID, "cannot use %s %s", flag, given);
}

static cellkeep_status allow(const struct request *request, const char *given, enum access access,
                             cellkeep_error **error)
{
    const char *flag = access == ACCESS_READ ? "--allow-read" : "--allow-write";
    AUTO_FREE char *path = given_rules_find_allowed(given, request->work_dir);
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    if (!real)
        return fail_to_find(flag, given, error);
    if (!request->is_sandbox && !path_below(real, request->work_dir))
        return fail(error, CELLKEEP_INVALID,
                    "cannot use %s %s: it is not in the work directory, and a container has no "
                    "other files of yours; --volume gives Docker more",
                    flag, real);
    file_rules_add(request->rules, real, access);
    return CELLKEEP_OK;
}

static bool is_in_volume(const cellkeep_options *options, const char *path)
{
    const json_t *volumes = options_list(options, CELLKEEP_OPTION_VOLUME);
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        const char *volume = json_string_value(json_array_get(volumes, i));
        AUTO_FREE char *source = strndup(volume, strcspn(volume, ":"));
        AUTO_FREE char *real = source ? realpath(source, NULL) : NULL;
        if (real && path_below(path, real))
            return true;
    }
    return false;
}

static cellkeep_status hide_file(const struct request *request, const char *real,
                                 cellkeep_error **error)
{
    const char *rule = file_rules_find(request->rules, real);
    if ((rule && *rule != ACCESS_NONE) || text_equals(real, request->work_dir))
        return fail(error, CELLKEEP_INVALID, "cannot hide %s, which is also given to the %s", real,
                    request->is_sandbox ? "sandbox" : "container");
    if (is_in_volume(request->options, real))
        return fail(error, CELLKEEP_INVALID,
                    "cannot hide %s, since a --volume is given whole; mount a folder without it",
                    real);
    file_rules_add(request->rules, real, ACCESS_NONE);
    return CELLKEEP_OK;
}

/* A relative path could mean either folder, and to hide the wrong one alone would be a leak. */
static cellkeep_status hide(const struct request *request, const char *given,
                            cellkeep_error **error)
{
    AUTO_FREE char *path = in_work_dir(given, request->work_dir);
    AUTO_FREE char *there = path ? realpath(path, NULL) : NULL;
    AUTO_FREE char *here = realpath(given, NULL);
    if (!here && !there)
        return fail_to_find("--hide", given, error);
    TRY(there ? hide_file(request, there, error) : CELLKEEP_OK);
    return here ? hide_file(request, here, error) : CELLKEEP_OK;
}

char *given_rules_own_folder(size_t index)
{
    const char *sessions = path_from_env("CELLKEEP_SESSION_DIR");
    if (index == 0)
        return path_under_home("XDG_CACHE_HOME", ".cache", "cellkeep");
    if (index == 1)
        return path_under_home("XDG_STATE_HOME", ".local/state", "cellkeep");
    return sessions ? path_absolute(sessions) : text_format(USUAL_SESSION_DIR, geteuid());
}

static const char *value_at(const cellkeep_options *options, cellkeep_option option, size_t index)
{
    return json_string_value(json_array_get(options_list(options, option), index));
}

cellkeep_status given_rules_make(struct file_rules *rules, const cellkeep_options *options,
                                 const char *work_dir, cellkeep_error **error)
{
    const struct request request = {rules, options, work_dir,
                                    cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX)};
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR)) {
        TRY(refuse_home(work_dir, error));
        file_rules_add_tree(rules, work_dir, ACCESS_WRITE);
    }
    const char *given;
    for (size_t i = 0; (given = value_at(options, CELLKEEP_OPTION_ALLOW_WRITE, i)); i++)
        TRY(allow(&request, given, ACCESS_WRITE, error));
    for (size_t i = 0; (given = value_at(options, CELLKEEP_OPTION_ALLOW_READ, i)); i++)
        TRY(allow(&request, given, ACCESS_READ, error));
    for (size_t i = 0; (given = value_at(options, CELLKEEP_OPTION_HIDE, i)); i++)
        TRY(hide(&request, given, error));
    /* A temporary one may lie in a hidden folder. */
    file_rules_add(rules, work_dir, ACCESS_WRITE);
    for (size_t i = 0; i < OWN_FOLDER_COUNT; i++) {
        AUTO_FREE char *folder = given_rules_own_folder(i);
        file_rules_restrict(rules, folder, ACCESS_NONE);
    }
    return file_rules_have_failed(rules) ? fail_memory(error) : CELLKEEP_OK;
}
