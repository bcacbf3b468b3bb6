#include "cli/verbs/session_paths.h"

#include "support/files.h"
#include "support/text.h"

#include <sys/stat.h>

void session_paths_free(struct session_paths *paths)
{
    free(paths->path);
    free(paths->file);
}

static char *destination_of(const char *source, const char *given, bool is_folder)
{
    if (!given)
        return strdup(basename(source));
    if (!is_folder && !text_ends(given, "/") && !text_equals(basename(given), "."))
        return strdup(given);
    return text_format("%s%s%s", given, text_ends(given, "/") ? "" : "/", basename(source));
}

static cellkeep_status check_file_name(const char *file, cellkeep_error **error)
{
    if (text_equals(file, "") || text_equals(file, "-"))
        return fail(error, CELLKEEP_INVALID,
                    "FILE must name a file; stdin and stdout cannot be used");
    return CELLKEEP_OK;
}

cellkeep_status session_paths_for_put(struct session_paths *paths, const char *file,
                                      const char *path, cellkeep_error **error)
{
    TRY(check_file_name(file, error));
    struct stat status;
    if (stat(file, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, CELLKEEP_INVALID, "cannot read %s: it is %s", file,
                    S_ISDIR(status.st_mode) ? "a folder; put an archive of it"
                                            : "a pipe, a socket or a device");
    /* Resolved here, since a link such as /dev/stdin means something else to the server. */
    if (!(paths->file = realpath(file, NULL)))
        return fail_errno(error, CELLKEEP_INVALID, "cannot read %s", file);
    paths->path = destination_of(file, path, false);
    return paths->path ? CELLKEEP_OK : fail_memory(error);
}

cellkeep_status session_paths_for_get(struct session_paths *paths, const char *path,
                                      const char *file, cellkeep_error **error)
{
    TRY(check_file_name(file, error));
    struct stat status;
    AUTO_FREE char *destination =
        destination_of(path, file, file && stat(file, &status) == 0 && S_ISDIR(status.st_mode));
    if (!destination || !(paths->path = strdup(path)))
        return fail_memory(error);
    if (!(paths->file = path_absolute(destination)))
        return fail_errno(error, CELLKEEP_INVALID, "cannot write %s", destination);
    return CELLKEEP_OK;
}
