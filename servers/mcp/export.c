#include "servers/mcp/export.h"

#include "servers/mcp/answers.h"
#include "servers/mcp/news.h"
#include "servers/mcp/remarks.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static cellkeep_status check_path(struct session *session, const char *path, bool overwrite,
                                  cellkeep_error **error)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent(session_work_dir(session), path, false, &name);
    if (folder < 0 && (errno == EXDEV || text_starts(path, "../") || strstr(path, "/../")))
        return fail(error, CELLKEEP_INVALID,
                    "path must be relative to the work directory, without '..'");
    if (folder < 0 && (errno == ENOTDIR || errno == ELOOP))
        return fail(error, CELLKEEP_INVALID, "%s leads through a link or a file", path);
    struct stat status;
    if (folder < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? CELLKEEP_OK
                               : fail_errno(error, CELLKEEP_INVALID, "cannot write %s", path);
    if (!overwrite)
        return fail(error, CELLKEEP_INVALID, "%s exists; choose another path, or set overwrite",
                    path);
    if (!S_ISREG(status.st_mode))
        return fail(error, CELLKEEP_INVALID, "cannot write %s: it is %s", path,
                    S_ISLNK(status.st_mode) ? "a link; name the file itself" : "not a file");
    return CELLKEEP_OK;
}

cellkeep_status export_prepare(struct call *call, struct session *session, const json_t *arguments,
                               struct file_copy *copy, cellkeep_error **error)
{
    struct file_arguments *file = &call->file;
    TRY(check_path(session, file->path, json_is_true(json_object_get(arguments, "overwrite")),
                   error));
    if (call->operation == CALL_EXPORT) {
        file->local_path = NULL;
        file->is_clean = json_is_true(json_object_get(arguments, "clean"));
        file->verifies = json_is_true(json_object_get(arguments, "verify"));
        return CELLKEEP_OK;
    }
    AUTO_FREE char *text = cellkeep_notebook_to_text(call->notebook, file->path, error);
    file->local_path = copy->local_path;
    return text ? file_copy_fill(copy, text, strlen(text), error) : CELLKEEP_UNAVAILABLE;
}

json_t *export_answer(const struct call *call, struct session *session, const json_t *export,
                      struct buffer *remarks)
{
    const char *path = call->file.path, *note = json_text_or(export, "note", "");
    if (!export)
        return answer_text(true, "%s was not written.", path);
    bool is_report = call->file.is_clean || call->file.verifies;
    if (!is_report)
        remarks_add(remarks, "%s", note);
    news_tell_of_work_dir(session, true, remarks);
    if (is_report)
        return answer_text(false, "Wrote %s in the work directory. %s", path, note);
    const struct record *record = session_record(session);
    return answer_text(false, "Wrote %s in the work directory. Blocks: %zu.%s", path,
                       record->blocks,
                       record->incomplete ? " It says where it had to leave some out." : "");
}
