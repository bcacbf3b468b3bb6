#include "cli/verbs/doctor_cache.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define SECONDS_A_DAY 86400
/* What the library names a run's folder and the files in it. Anything else is not ours. */
#define RUN_PATTERN "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9][0-9][0-9]-??????"
#define FILE_PATTERN "cellkeep-[1-9]*-*"

#define AUTO_LISTING CLEANUP(close_listing) DIR

struct amount {
    json_int_t runs;
    json_int_t bytes;
};

struct survey {
    bool prunes;
    /* Runs that have saved nothing since then are old. */
    double cutoff;
    /* The folders that some process has open, by folder_key. */
    json_t *in_use;
    struct amount kept, removed;
    /* The errno of what could not be read or removed, or 0. */
    int failure;
};

cellkeep_status cache_read_days(const char *text, double *days, cellkeep_error **error)
{
    *days = -1;
    if (!text)
        return CELLKEEP_OK;
    char *rest;
    *days = strtod(text, &rest);
    if (rest == text || *rest || !(*days >= 0))
        return fail(error, CELLKEEP_INVALID, "--prune-outputs takes days, such as 30, not '%s'",
                    text);
    return CELLKEEP_OK;
}

static void close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}

static DIR *open_listing(int parent, const char *name, int flags)
{
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        take_descriptor(&fd);
    return listing;
}

static char *folder_key(const struct stat *status)
{
    return text_format("%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

/* An executor keeps its folder open for as long as it may write there. False if that cannot be
 * seen. Only links that lead into the cache are followed, as another may lead to a server that is
 * down. */
static bool find_folders_in_use(json_t *in_use)
{
    CLEANUP(globfree) glob_t found = {0};
    if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found) != 0)
        return false;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char target[PATH_MAX] = "";
        struct stat status;
        if (readlink(found.gl_pathv[i], target, sizeof target - 1) < 0 ||
            fnmatch(RUN_PATTERN, basename(target), 0) != 0 || stat(found.gl_pathv[i], &status) < 0)
            continue;
        AUTO_FREE char *key = folder_key(&status);
        if (json_object_set_new(in_use, key, json_true()) < 0)
            return false;
    }
    return true;
}

/* The name of the next file that is ours, or NULL. */
static const char *next_file(DIR *run, struct stat *status)
{
    for (const struct dirent *entry; (entry = readdir(run));)
        if (fnmatch(FILE_PATTERN, entry->d_name, 0) == 0 &&
            fstatat(dirfd(run), entry->d_name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status->st_mode))
            return entry->d_name;
    return NULL;
}

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool is_due(const struct survey *survey, DIR *run)
{
    struct stat status;
    if (!survey->prunes || fstat(dirfd(run), &status) < 0)
        return false;
    AUTO_FREE char *key = folder_key(&status);
    bool due =
        key && !json_object_get(survey->in_use, key) && seconds_of(status.st_mtim) < survey->cutoff;
    while (due && next_file(run, &status))
        due = seconds_of(status.st_mtim) < survey->cutoff;
    rewinddir(run);
    return due;
}

static void visit_run(struct survey *survey, int cache, const char *name)
{
    AUTO_LISTING *run = open_listing(cache, name, O_NOFOLLOW);
    if (!run) {
        /* A link or a file by that name is not ours. */
        if (errno != ENOTDIR && errno != ELOOP && errno != ENOENT)
            survey->failure = errno;
        return;
    }
    bool due = is_due(survey, run), has_kept = false, has_removed = false;
    struct stat status;
    for (const char *file; (file = next_file(run, &status));) {
        if (due && unlinkat(dirfd(run), file, 0) == 0) {
            survey->removed.bytes += status.st_size;
            has_removed = true;
            continue;
        }
        if (due)
            survey->failure = errno;
        survey->kept.bytes += status.st_size;
        has_kept = true;
    }
    survey->kept.runs += has_kept;
    survey->removed.runs += has_removed;
    /* This leaves a folder in which the user has put something else. */
    if (due)
        unlinkat(cache, name, AT_REMOVEDIR);
}

/* Returns why it cannot be done, or NULL. */
static const char *visit_cache(struct survey *survey, const char *path)
{
    AUTO_LISTING *cache = open_listing(AT_FDCWD, path, survey->prunes ? O_NOFOLLOW : 0);
    if (!cache && errno == ENOENT)
        return NULL;
    if (!cache)
        return errno == ENOTDIR && survey->prunes ? "it is a link or a file, and is not pruned"
                                                  : strerror(errno);
    if (survey->prunes && !find_folders_in_use(survey->in_use))
        return "/proc does not show which outputs are in use, so none is pruned";
    for (const struct dirent *entry; (entry = readdir(cache));)
        if (fnmatch(RUN_PATTERN, entry->d_name, 0) == 0)
            visit_run(survey, dirfd(cache), entry->d_name);
    return survey->failure ? strerror(survey->failure) : NULL;
}

static void add_amount(struct buffer *out, struct amount amount)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    double size = (double)amount.bytes;
    size_t unit = 0;
    for (; size >= KIB && unit + 1 < COUNT(units); unit++)
        size /= KIB;
    buffer_printf(out, "%.*f %s from %lld run%s", unit > 0, size, units[unit], amount.runs,
                  amount.runs == 1 ? "" : "s");
}

json_t *cache_check(double days)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    json_auto_t *in_use = json_object();
    struct survey survey = {days >= 0, seconds_of(now) - days * SECONDS_A_DAY, in_use};
    AUTO_FREE char *found = path_under_home("XDG_CACHE_HOME", ".cache", "cellkeep/outputs");
    const char *path = found ? found : "";
    const char *fault = found ? visit_cache(&survey, path) : "there is no home folder";

    AUTO_BUFFER detail = BUFFER(MIB);
    buffer_printf(&detail, "%s: ", path);
    if (fault)
        buffer_add(&detail, fault);
    else
        add_amount(&detail, survey.kept);
    if (survey.prunes) {
        buffer_add(&detail, "; removed ");
        add_amount(&detail, survey.removed);
    } else if (survey.kept.runs) {
        buffer_add(&detail, "; --prune-outputs DAYS removes what is older");
    }
    return json_pack("{sb so so sI sI sI sI}", "ok", !fault, "detail",
                     json_from_bytes(buffer_text(&detail), detail.size), "path",
                     json_from_bytes(path, strlen(path)), "bytes", survey.kept.bytes, "runs",
                     survey.kept.runs, "removed_bytes", survey.removed.bytes, "removed_runs",
                     survey.removed.runs);
}
