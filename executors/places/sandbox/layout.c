#include "executors/places/sandbox/layout.h"

#include "executors/model/options.h"
#include "executors/places/sandbox/chart_files.h"
#include "executors/places/sandbox/packages.h"
#include "executors/places/sandbox/user_files.h"
#include "executors/workspace/given_rules.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#define FIELDS_BEFORE_SOCKET_PATH 7

/* Not all of /var or /run, where services keep their data and their sockets. */
static const char *const system_folders[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/snap",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/home/linuxbrew/.linuxbrew",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
    "/var/lib/ghostscript",
    "/var/lib/texmf",
};

void layout_free(struct layout *layout)
{
    mounts_free(&layout->mounts);
    free(layout->home);
}

char *layout_add_folder(struct layout *layout, const char *path)
{
    AUTO_FREE char *folder = text_format("%s/sandbox-XXXXXX", layout->private_folder);
    if (!folder || !mkdtemp(folder))
        return NULL;
    mounts_set(&layout->mounts, path, MOUNT_PRIVATE, folder);
    return TAKE(folder);
}

static bool add_private(struct layout *layout, const char *path)
{
    AUTO_FREE char *folder = layout_add_folder(layout, path);
    return folder;
}

struct grant {
    /* What it is called in a message, and the path as it was given. */
    const char *what;
    const char *path;
    enum mount_kind kind;
};

/* `temporary` has every session's private folder. Where the path leads is added to `reals`. */
static cellkeep_status add_grant(struct mounts *mounts, struct grant grant, const char *path,
                                 const char *temporary, json_t *reals, cellkeep_error **error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail_errno(error, CELLKEEP_INVALID, "cannot use %s %s", grant.what, grant.path);
    if (text_equals(real, temporary) || text_among(real, "/tmp /run /proc /dev"))
        return fail(error, CELLKEEP_INVALID,
                    "cannot use %s %s: through it, a sandbox would reach other programs and "
                    "sessions; name a folder inside it",
                    grant.what, real);
    mounts_set(mounts, real, grant.kind, NULL);
    return json_add_raw(reals, "%s", real) ? CELLKEEP_OK : fail_memory(error);
}

/* Another session may have put a link where this one is given a path. */
static cellkeep_status check_links(struct mounts *mounts, struct grant grant, const char *path,
                                   const char *real, cellkeep_error **error)
{
    AUTO_FREE char *trusted = mounts_resolve(mounts, path);
    if (text_equals(trusted, real))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_INVALID,
                "%s %s passes through a link that code can change; if you mean %s, name that",
                grant.what, grant.path, real);
}

/* The path is NULL past the last. */
static struct grant grant_at(const struct place *place, size_t index)
{
    if (index-- == 0)
        return (struct grant){"the work directory", place->link.outer[WORK_FOLDER], MOUNT_WRITE};
    const json_t *writable = options_list(place->link.options, CELLKEEP_OPTION_ALLOW_WRITE);
    const json_t *readable = options_list(place->link.options, CELLKEEP_OPTION_ALLOW_READ);
    if (index < json_array_size(writable))
        return (struct grant){"--allow-write", json_string_value(json_array_get(writable, index)),
                              MOUNT_WRITE};
    index -= json_array_size(writable);
    return (struct grant){"--allow-read", json_string_value(json_array_get(readable, index)),
                          MOUNT_READ};
}

static bool has_work_dir_elsewhere(const struct place *place)
{
    return !text_equals(place->link.inner[WORK_FOLDER], place->link.outer[WORK_FOLDER]);
}

/* Where those lead that code may change is added to `writable`. */
static cellkeep_status add_grants(struct mounts *mounts, const struct place *place,
                                  const char *temporary, json_t *writable, cellkeep_error **error)
{
    const char *work_dir = place->link.outer[WORK_FOLDER];
    json_auto_t *paths = json_array(), *reals = json_array();
    size_t first = has_work_dir_elsewhere(place) ? 1 : 0;
    for (size_t i = first; grant_at(place, i).path; i++) {
        struct grant grant = grant_at(place, i);
        AUTO_FREE char *path = given_rules_find_allowed(grant.path, work_dir);
        if (!path || !json_add_raw(paths, "%s", path))
            return fail_memory(error);
        TRY(add_grant(mounts, grant, path, temporary, reals, error));
    }
    /* Only now is it known where code can write. */
    for (size_t i = 0; i < json_array_size(reals); i++) {
        struct grant grant = grant_at(place, first + i);
        json_t *real = json_array_get(reals, i);
        TRY(check_links(mounts, grant, json_string_value(json_array_get(paths, i)),
                        json_string_value(real), error));
        if (grant.kind == MOUNT_WRITE && json_array_append(writable, real) < 0)
            return fail_memory(error);
    }
    return CELLKEEP_OK;
}

/* At its usual path, "~" leads to what is allowed there. That cannot be if it is allowed whole. */
static bool add_home(struct layout *layout)
{
    AUTO_FREE char *given = path_under_home(NULL, ".", "");
    AUTO_FREE char *home = mounts_resolve(&layout->mounts, given);
    struct stat status;
    bool is_free = home && !text_equals(home, "/") && !mounts_show(&layout->mounts, home) &&
                   stat(home, &status) == 0 && status.st_uid == geteuid();
    layout->home = is_free ? TAKE(home) : strdup(SANDBOX_OWN_DIR "/home");
    return layout->home && add_private(layout, layout->home);
}

static void hide(struct mounts *mounts, const char *path)
{
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        mounts_set(mounts, real, MOUNT_HIDDEN, NULL);
}

static bool would_be_shown(const struct mounts *mounts, const char *path)
{
    AUTO_FREE char *above = path_absolute(path), *real = NULL;
    for (char *slash; above && !(real = realpath(above, NULL)) && (slash = strrchr(above, '/'));)
        slash[slash == above] = '\0';
    return real && mounts_show(mounts, real);
}

static void hide_own_folders(struct mounts *mounts, const char *temporary)
{
    hide(mounts, temporary);
    hide(mounts, "/run");
    hide(mounts, path_from_env("XDG_RUNTIME_DIR"));
    for (size_t i = 0; i < OWN_FOLDER_COUNT; i++) {
        AUTO_FREE char *folder = given_rules_own_folder(i);
        /* One that would come to light if it were made later is made now. */
        if (folder && would_be_shown(mounts, folder))
            folder_make(folder, 0700);
        hide(mounts, folder);
    }
}

/* A read-only mount does not keep anyone from connecting to a socket in it. */
static bool hide_sockets(struct mounts *mounts)
{
    AUTO_BUFFER table = BUFFER(GIB);
    if (!file_read("/proc/net/unix", &table))
        return false;
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        for (int field = 0; field < FIELDS_BEFORE_SOCKET_PATH; field++) {
            line += strcspn(line, " ");
            line += strspn(line, " ");
        }
        struct stat status;
        if (*line == '/' && stat(line, &status) == 0 && S_ISSOCK(status.st_mode))
            hide(mounts, line);
    }
    return true;
}

/* Even with no capabilities, root owns the kernel's settings and the machine's secrets. */
static bool restrain_root(struct mounts *mounts)
{
    static const char *const settings[] = {"/proc/sys", "/proc/fs", "/proc/acpi", "/proc/scsi",
                                           "/proc/asound"};
    struct stat status;
    if (stat("/etc", &status) < 0 || (status.st_uid != geteuid() && geteuid() != 0))
        return true;
    for (size_t i = 0; i < COUNT(settings); i++)
        mounts_add(mounts, settings[i], MOUNT_READ);
    FTS *walk =
        fts_open((char *[]){"/etc", NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));)
        if ((entry->fts_info == FTS_D || entry->fts_info == FTS_F) &&
            !(entry->fts_statp->st_mode & S_IROTH))
            hide(mounts, entry->fts_path);
    return walk && fts_close(walk) == 0;
}

static bool add_programs(struct layout *layout, const struct programs *programs)
{
    size_t index;
    json_t *path;
    for (size_t i = 0; i < COUNT(system_folders); i++)
        mounts_add(&layout->mounts, system_folders[i], MOUNT_VISIBLE);
    json_array_foreach(programs->environments, index, path)
        mounts_add(&layout->mounts, json_string_value(path), MOUNT_READ);
    if (!packages_add_layers(layout, programs))
        return false;
    json_array_foreach(programs->others, index, path)
        mounts_add(&layout->mounts, json_string_value(path), MOUNT_VISIBLE);
    return true;
}

cellkeep_status layout_make(struct layout *layout, struct place *place,
                            const struct programs *programs, cellkeep_error **error)
{
    struct mounts *mounts = &layout->mounts;
    layout->private_folder = place->link.host_supervisor->folder;
    AUTO_FREE char *above = path_folder(layout->private_folder);
    AUTO_FREE char *temporary = above ? realpath(above, NULL) : NULL;
    if (!temporary)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot find %s", layout->private_folder);
    json_auto_t *writable = json_array();
    TRY(add_grants(mounts, place, temporary, writable, error));
    mounts_set(mounts, "/proc", MOUNT_PROC, NULL);
    mounts_set(mounts, "/dev", MOUNT_DEV, NULL);
    mounts_set(mounts, SANDBOX_RUN_DIR, MOUNT_PRIVATE, place->link.outer[RUN_FOLDER]);
    if (!add_private(layout, "/tmp") || !add_private(layout, "/var/tmp") || !add_home(layout) ||
        !add_programs(layout, programs) || !hide_sockets(mounts) || !restrain_root(mounts))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot lay out the sandbox's files");
    if (has_work_dir_elsewhere(place))
        mounts_set(mounts, place->link.inner[WORK_FOLDER], MOUNT_PRIVATE,
                   place->link.outer[WORK_FOLDER]);
    chart_files_add(layout, workspace_rules(place->workspace));
    hide_own_folders(mounts, temporary);
    return user_files_protect(mounts, workspace_rules(place->workspace), writable, programs, error);
}
