#include "servers/mcp/export.h"

#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>

cellkeep_status export_save(const cellkeep_notebook *notebook, int work_dir, const char *path,
                            bool overwrite, cellkeep_error **error)
{
    if (!text_ends(path, ".ipynb"))
        return fail(error, CELLKEEP_INVALID, "path must end in .ipynb");
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent(work_dir, path, true, &name);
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
    return cellkeep_notebook_save_at(notebook, folder, name, error);
}
