#include "servers/mcp/export.h"

#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>

static cellkeep_status fill_notebook(cellkeep_notebook *notebook, struct session *session,
                                     cellkeep_error **error)
{
    json_auto_t *status = session_status(session);
    AUTO_FREE char *description = json_to_text(status);
    AUTO_FREE char *secrets = cellkeep_options_secrets(session_settings(session)->options);
    if (!notebook || !description || !secrets)
        return fail_memory(error);
    TRY(cellkeep_notebook_hide_secrets(notebook, secrets, error));
    TRY(cellkeep_notebook_set_kernel(notebook, description, error));
    return record_export(session_record(session), notebook, error);
}

cellkeep_status export_save(struct session *session, const char *path, bool overwrite,
                            struct buffer *gaps, cellkeep_error **error)
{
    if (!text_ends(path, ".ipynb"))
        return fail(error, CELLKEEP_INVALID, "path must end in .ipynb");
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent(session_work_dir(session), path, true, &name);
    if (folder < 0 && errno == EXDEV)
        return fail(error, CELLKEEP_INVALID,
                    "path must be relative to the work directory, without '..'");
    if (folder < 0 && (errno == ENOTDIR || errno == ELOOP))
        return fail(error, CELLKEEP_INVALID, "%s leads through a link or a file", path);
    if (folder < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write %s", path);
    if (!overwrite && faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return fail(error, CELLKEEP_INVALID, "%s exists; choose another path, or set overwrite",
                    path);
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_new();
    TRY(fill_notebook(notebook, session, error));
    record_tell_replay_gaps(gaps, notebook);
    return cellkeep_notebook_save_at(notebook, folder, name, error);
}
