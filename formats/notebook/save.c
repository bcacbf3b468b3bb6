#include "formats/notebook/notebook.h"

#include "executors/model/block.h"
#include "filetree/draft.h"
#include "formats/notebook/writing.h"
#include "formats/page/prose.h"
#include "support/files.h"
#include "support/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

/* Jupyter writes \u001b where jansson writes \u001B, which would show in every diff. */
static void lower_escapes(char *at)
{
    for (; (at = strchr(at, '\\')); at += 2)
        if (at[1] == 'u')
            at[5] = (char)tolower((unsigned char)at[5]);
}

static json_t *root_to_write(const cellkeep_notebook *notebook)
{
    json_auto_t *root =
        notebook->has_run ? notebook_without_papermill_run(notebook) : json_incref(notebook->root);
    return root ? notebook_for_writing(notebook, root) : NULL;
}

char *cellkeep_notebook_to_json(const cellkeep_notebook *notebook)
{
    AUTO_BUFFER text = BUFFER(SIZE_MAX / 4);
    json_auto_t *written = root_to_write(notebook);
    if (!written || !json_write(&text, written, JSON_INDENT(1) | JSON_SORT_KEYS | JSON_WRITE_NAN))
        return NULL;
    lower_escapes(text.data);
    return buffer_add(&text, "\n") ? buffer_take(&text) : NULL;
}

static bool has_ending(const char *name, const char *ending)
{
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

cellkeep_status cellkeep_notebook_check_name(const char *name, const char *language,
                                             cellkeep_error **error)
{
    char own[LANGUAGE_SIZE];
    language_from_tag(own, language);
    if (has_ending(name, ".html"))
        return prose_load(error);
    if (has_ending(name, ".py") && *own && !text_equals(own, "python"))
        return fail(error, CELLKEEP_INVALID,
                    "a .py file cannot hold code in %s; choose .ipynb or .html", own);
    if (!has_ending(name, ".py") && !has_ending(name, ".ipynb"))
        return fail(error, CELLKEEP_INVALID,
                    "an export's name ends in .ipynb, .py or .html, unlike '%.200s'", name);
    return CELLKEEP_OK;
}

static char *write_other_format(const cellkeep_notebook *notebook, const char *name)
{
    json_auto_t *root = root_to_write(notebook);
    if (!root)
        return NULL;
    AUTO_BUFFER out = BUFFER(SIZE_MAX / 4);
    if (has_ending(name, ".html"))
        notebook_write_page(&out, root, basename(name));
    else
        notebook_write_script(&out, notebook, root);
    return buffer_take(&out);
}

static bool is_other_format(const char *name)
{
    return has_ending(name, ".html") || has_ending(name, ".py");
}

static cellkeep_status check_format(const cellkeep_notebook *notebook, const char *name,
                                    cellkeep_error **error)
{
    return is_other_format(name)
               ? cellkeep_notebook_check_name(name, cellkeep_notebook_language(notebook), error)
               : CELLKEEP_OK;
}

char *cellkeep_notebook_to_text(const cellkeep_notebook *notebook, const char *name,
                                cellkeep_error **error)
{
    if (check_format(notebook, name, error) != CELLKEEP_OK)
        return NULL;
    char *text = is_other_format(name) ? write_other_format(notebook, name)
                                       : cellkeep_notebook_to_json(notebook);
    if (!text)
        fail_memory(error);
    return text;
}

/* Returns an errno. */
static int write_whole(int folder, const char *name, const char *text, const struct stat *old)
{
    char root[32] = ".";
    if (folder != AT_FDCWD)
        snprintf(root, sizeof root, "/proc/self/fd/%d", folder);
    int mode = old ? (int)(old->st_mode & ACCESSPERMS) | DRAFT_EXACT : DEFFILEMODE;
    struct draft draft;
    draft_open(&draft, root, name, mode | DRAFT_FLUSHED);
    /* Some file systems have no owners, which is no reason to lose the work. */
    if (old)
        (void)!fchown(draft.fd, old->st_uid, old->st_gid);
    draft_write(&draft, text, strlen(text));
    return draft_finish(&draft);
}

/* `shown` is the file's name in messages. */
static cellkeep_status save(const cellkeep_notebook *notebook, int folder, const char *name,
                            const char *shown, cellkeep_error **error)
{
    struct stat status;
    const struct stat *old = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) ? NULL : &status;
    if (!*name || strchr(name, '/') || (old && !S_ISREG(old->st_mode)))
        return fail(error, CELLKEEP_INVALID, "cannot write %s: it is %s", shown,
                    old && S_ISLNK(old->st_mode) ? "a link; name the file itself" : "not a file");
    TRY(check_format(notebook, name, error));
    AUTO_FREE char *text = cellkeep_notebook_to_text(notebook, name, error);
    if (!text)
        return CELLKEEP_NO_MEMORY;
    errno = write_whole(folder, name, text, old);
    return errno ? fail_errno(error, CELLKEEP_INVALID, "cannot write %s", shown) : CELLKEEP_OK;
}

cellkeep_status cellkeep_notebook_save_at(const cellkeep_notebook *notebook, int folder,
                                          const char *name, cellkeep_error **error)
{
    return save(notebook, folder, name, name, error);
}

cellkeep_status cellkeep_notebook_save(const cellkeep_notebook *notebook, const char *path,
                                       cellkeep_error **error)
{
    AUTO_FREE char *parent = path_folder(path);
    AUTO_CLOSE int folder = parent ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot write %s", path);
    return save(notebook, folder, basename(path), path, error);
}
