/* The work directory's files, which are opened as a get would: by its rules, and through no link.
 */
#include "formats/report/report.h"

#include "filetree/draft.h"
#include "filetree/own_files.h"
#include "filetree/tree.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define PIECE_SIZE (4 * MIB)
/* Of the files that no step is known to have read. */
#define MAX_OTHER_BYTES GIB

static bool may_read(const struct report *report, const char *path)
{
    if (!file_rules_tree_of(&report->rules, report->work_dir))
        return true;
    AUTO_FREE char *whole = text_format("%s/%s", report->work_dir, path);
    return whole && file_rules_access(&report->rules, whole) != ACCESS_NONE;
}

/* NULL for one that is elsewhere, or hidden. */
static const char *reachable_path(const struct report *report, const json_t *input)
{
    const char *path = json_text_or(input, "path", "");
    return *path && entry_path_is_plain(path) && may_read(report, path) ? path : NULL;
}

/* NULL if it cannot be read. */
static json_t *checksum(const struct report *report, int fd)
{
    AUTO_FREE unsigned char *piece = malloc(PIECE_SIZE);
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    for (ssize_t size; piece && !report_check_cancel(report, NULL);) {
        if ((size = read(fd, piece, PIECE_SIZE)) < 0)
            return NULL;
        crypto_hash_sha256_update(&state, piece, (size_t)size);
        if (size)
            continue;
        unsigned char sum[crypto_hash_sha256_BYTES];
        char digits[2 * sizeof sum + 1];
        crypto_hash_sha256_final(&state, sum);
        return json_string(sodium_bin2hex(digits, sizeof digits, sum, sizeof sum));
    }
    return NULL;
}

/* Returns whether it is known to have changed. */
static bool check_input(const struct report *report, json_t *input, const char *path)
{
    struct file_entry entry;
    AUTO_CLOSE int fd = entry_open(report->work_dir, path, &entry);
    if (fd < 0)
        return entry.failure == ENOENT;
    if ((json_int_t)entry.size != json_integer_value(json_object_get(input, "size")))
        return true;
    const json_t *known = json_object_get(input, "sha256");
    if (entry.modified / 1000 != json_integer_value(json_object_get(input, "modified_us"))) {
        json_auto_t *now = json_is_string(known) ? checksum(report, fd) : NULL;
        return !json_equal(now, known);
    }
    /* From the checksum of a file such as .env, a short secret could be guessed. */
    if (!json_is_string(known) && *basename(path) != '.')
        json_object_set_new(input, "sha256", checksum(report, fd));
    return false;
}

cellkeep_status report_check_inputs(struct report *report, cellkeep_error **error)
{
    size_t index;
    json_t *input;
    json_array_foreach(json_object_get(report->answer, "inputs"), index, input) {
        const char *path = reachable_path(report, input);
        json_object_set_new(input, "changed",
                            json_boolean(path && check_input(report, input, path)));
        TRY(report_check_cancel(report, error));
    }
    return CELLKEEP_OK;
}

/* ---- The replay's copy ---- */

struct copying {
    struct report *report;
    const char *copy;
    /* As keys: the inputs, and the folders that hold something which the steps wrote. */
    json_t *inputs, *written_folders;
    uint64_t room;
};

/* The replay is to make these again, and might fail or append if they were there. */
static bool was_made_by_steps(const struct copying *self, const struct file_entry *entry)
{
    const char *path = entry->path;
    return json_object_get(self->report->created, path) &&
           (json_object_get(self->report->written, path) ||
            json_object_get(self->written_folders, path));
}

static cellkeep_status copy_file(const struct copying *self, const char *path,
                                 cellkeep_error **error)
{
    struct file_entry entry;
    AUTO_CLOSE int fd = entry_open(self->report->work_dir, path, &entry);
    if (fd < 0)
        return CELLKEEP_OK;
    CLEANUP(draft_abandon) struct draft draft;
    draft_open(&draft, self->copy, path, (int)(entry.mode & ACCESSPERMS) | DRAFT_EXACT);
    for (ssize_t size = 1; size > 0 && !draft.failure;) {
        TRY(report_check_cancel(self->report, error));
        if ((size = sendfile(draft.fd, fd, NULL, PIECE_SIZE)) < 0)
            draft.failure = errno;
    }
    draft_set_time(&draft, entry.modified);
    if ((errno = draft_finish(&draft)))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot copy %s for the replay", path);
    return CELLKEEP_OK;
}

/* A link into the work directory leads into the copy, and any other where it did. */
static void copy_link(const struct copying *self, const struct file_entry *entry, int folder,
                      const char *name)
{
    const char *work_dir = self->report->work_dir;
    AUTO_BUFFER target = BUFFER(MIB);
    if (*entry->target != '/' && entry_link_climbs_out(entry->path, entry->target))
        buffer_printf(&target, "%s/%.*s%s", work_dir, (int)(strlen(entry->path) - strlen(name)),
                      entry->path, entry->target);
    else
        report_move_paths(&target, entry->target, work_dir, self->copy);
    (void)!symlinkat(buffer_text(&target), folder, name);
}

static cellkeep_status copy_entry(struct copying *self, const struct file_entry *entry,
                                  cellkeep_error **error)
{
    const char *path = entry->path, *name = basename(path);
    bool is_copied = entry->kind == ENTRY_FILE && json_object_get(self->inputs, path);
    if (!*path || is_copied || is_own_file(name) || strstr(path, "site-packages/") ||
        !may_read(self->report, path) || was_made_by_steps(self, entry))
        return CELLKEEP_OK;
    if (entry->kind == ENTRY_FILE && entry->size > self->room) {
        self->report->files_not_copied++;
    } else if (entry->kind == ENTRY_FILE) {
        self->room -= entry->size;
        return copy_file(self, path, error);
    } else if (entry->kind == ENTRY_LINK || (entry->kind == ENTRY_FOLDER && *name != '.')) {
        AUTO_CLOSE int folder = folder_open_parent_in(self->copy, path, true, &name);
        if (entry->kind == ENTRY_LINK)
            copy_link(self, entry, folder, name);
        else
            mkdirat(folder, name, ACCESSPERMS);
    }
    return CELLKEEP_OK;
}

static json_t *folders_of(json_t *paths)
{
    json_t *folders = json_object(), *value;
    const char *path;
    json_object_foreach(paths, path, value)
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
            AUTO_FREE char *folder = strndup(path, (size_t)(slash - path));
            json_object_set(folders, folder, json_true());
        }
    return folders;
}

cellkeep_status report_copy_files(struct report *report, const char *copy, cellkeep_error **error)
{
    json_auto_t *inputs = json_object(), *folders = folders_of(report->written);
    AUTO(tree) *tree = tree_new(report->work_dir, TREE_LISTED);
    if (!inputs || !folders || !tree)
        return fail_memory(error);
    struct copying self = {report, copy, inputs, folders, MAX_OTHER_BYTES};
    size_t index, count = 0;
    json_t *input;
    json_array_foreach(json_object_get(report->answer, "inputs"), index, input) {
        const char *path = reachable_path(report, input);
        if (path && json_object_set(inputs, path, json_true()) == 0)
            TRY(copy_file(&self, path, error));
    }
    tree_begin(tree, "");
    for (struct file_entry entry; tree_next(tree, &entry);) {
        if (++count > MAX_LISTED) {
            report->files_not_copied++;
            break;
        }
        TRY(copy_entry(&self, &entry, error));
    }
    return CELLKEEP_OK;
}
