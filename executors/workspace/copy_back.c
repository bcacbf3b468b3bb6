/* Brings back what has changed in the far work directory. Nothing that the far end says is trusted,
 * and nothing is overwritten or deleted here that differs from what the ledger has. */
#include "executors/workspace/mirror.h"
#include "executors/workspace/orders.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_KEPT_VERSIONS 10000

/* A path here, as it is now. */
struct spot {
    int folder;
    const char *name;
    struct file_entry entry;
    /* It is not what was last copied. */
    bool is_changed;
    char target[PATH_MAX];
};

static void spot_close(struct spot *spot)
{
    close_descriptor(&spot->folder);
}

static void spot_open(struct spot *spot, const struct transfer *transfer, const char *path,
                      bool makes_folders)
{
    spot->folder = folder_open_parent_in(transfer->plan.work_dir, path, makes_folders, &spot->name);
    spot->entry = spot->folder < 0 ? entry_of_failure("", errno)
                                   : entry_look(spot->folder, spot->name, spot->target);
    spot->is_changed =
        spot->entry.version != ledger_get(transfer->plan.mirror->ledger, path).at[HERE_SIDE] ||
        (transfer->plan.mirror->replaces_nothing && spot->entry.kind != ENTRY_FOLDER);
}

static bool spot_clear(const struct spot *spot)
{
    int flags = spot->entry.kind == ENTRY_FOLDER ? AT_REMOVEDIR : 0;
    return unlinkat(spot->folder, spot->name, flags) == 0;
}

static void delete_here(struct transfer *transfer, const char *path)
{
    struct mirror *mirror = transfer->plan.mirror;
    CLEANUP(spot_close) struct spot spot;
    spot_open(&spot, transfer, path, false);
    bool was_copied = ledger_get(mirror->ledger, path).at[HERE_SIDE] != VERSION_GONE;
    ledger_set(mirror->ledger, path, VERSION_GONE, VERSION_GONE);
    if (spot.entry.kind == ENTRY_GONE || !was_copied)
        return;
    if (spot.is_changed)
        mirror_tell(mirror, PROBLEM_LOSS, path,
                    "was deleted by the code, but is kept, since it was changed here meanwhile");
    else if (!spot_clear(&spot) && errno != ENOTEMPTY)
        mirror_tell(mirror, PROBLEM_LOSS, path, "was not deleted here: %s",
                    explain_file_failure(errno));
}

/* Returns an errno. */
static int set_aside(struct mirror *mirror, const struct spot *spot, const char *path)
{
    char name[NAME_MAX + 1];
    for (int number = 1; number <= MAX_KEPT_VERSIONS; number++) {
        snprintf(name, sizeof name, "%.*s.local-%d", NAME_MAX - 20, spot->name, number);
        if (entry_look(spot->folder, name, NULL).kind != ENTRY_GONE)
            continue;
        if (renameat(spot->folder, spot->name, spot->folder, name) < 0)
            return errno;
        mirror_tell(mirror, PROBLEM_LOSS, path,
                    "was changed both by the code and here; the version from here is kept as %s",
                    name);
        return 0;
    }
    return EEXIST;
}

static bool has_same_content(const struct transfer *transfer, const struct spot *spot,
                             const struct file_entry *file, int draft)
{
    if (spot->entry.kind != ENTRY_FILE || spot->entry.size != file->size)
        return false;
    AUTO_CLOSE int fd =
        openat(spot->folder, spot->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char ours[16 * KIB], theirs[sizeof ours];
    for (off_t at = 0, size; (uint64_t)at < file->size; at += size)
        if (transfer->stop || (size = pread(fd, ours, sizeof ours, at)) <= 0 ||
            pread(draft, theirs, sizeof theirs, at) != size ||
            memcmp(ours, theirs, (size_t)size) != 0)
            return false;
    return entry_look(spot->folder, spot->name, NULL).version == spot->entry.version;
}

/* Leaves nothing in the way of `wanted`, or only a file that its draft may replace. Returns an
 * errno. */
static int make_way(struct transfer *transfer, const struct spot *spot,
                    const struct file_entry *wanted, int draft)
{
    if (spot->folder < 0 || spot->entry.kind == ENTRY_FAILED)
        return spot->entry.failure;
    if (spot->entry.kind == ENTRY_GONE)
        return 0;
    bool is_file_for_file = spot->entry.kind == ENTRY_FILE && wanted->kind == ENTRY_FILE;
    if (is_file_for_file && (!spot->is_changed || has_same_content(transfer, spot, wanted, draft)))
        return 0;
    if (!spot->is_changed && spot_clear(spot))
        return 0;
    return set_aside(transfer->plan.mirror, spot, wanted->path);
}

/* So that it is told once, and tried again when it changes. */
static void pass_over(struct ledger *ledger, const struct file_entry *entry)
{
    if (ledger_count(ledger) < MAX_COPIED_ENTRIES)
        ledger_set(ledger, entry->path, ledger_get(ledger, entry->path).at[HERE_SIDE],
                   entry->version);
}

static void tell_failure(struct mirror *mirror, const char *path, int failure)
{
    mirror_tell(mirror, PROBLEM_LOSS, path, "was not copied back: %s",
                explain_file_failure(failure));
}

/* Returns an errno. */
static int try_folder_or_link(struct transfer *transfer, const struct file_entry *wanted)
{
    CLEANUP(spot_close) struct spot spot;
    spot_open(&spot, transfer, wanted->path, true);
    bool is_there =
        spot.entry.kind == wanted->kind &&
        (wanted->kind == ENTRY_FOLDER || strcmp(spot.entry.target, wanted->target) == 0);
    int failure = is_there ? 0 : make_way(transfer, &spot, wanted, -1);
    if (!is_there && !failure &&
        (wanted->kind == ENTRY_FOLDER ? mkdirat(spot.folder, spot.name, 0777)
                                      : symlinkat(wanted->target, spot.folder, spot.name)) < 0)
        failure = errno;
    if (!failure)
        ledger_set(transfer->plan.mirror->ledger, wanted->path,
                   entry_look(spot.folder, spot.name, NULL).version, wanted->version);
    return failure;
}

static void make_folder_or_link(struct transfer *transfer, const struct file_entry *wanted)
{
    int failure = try_folder_or_link(transfer, wanted);
    /* Another session with this work directory may have just made the same. */
    if (failure == EEXIST)
        failure = try_folder_or_link(transfer, wanted);
    if (failure)
        tell_failure(transfer->plan.mirror, wanted->path, failure);
}

/* False if the rules allow the change. Even `git status` rewrites the index, which is no loss. */
static bool refuse(struct transfer *transfer, const struct file_entry *entry)
{
    struct mirror *mirror = transfer->plan.mirror;
    const char *why =
        copy_rules_refuse(ledger_rules(mirror->ledger), transfer->plan.work_dir, entry);
    if (!why)
        return false;
    if (entry->kind != ENTRY_FOLDER && !text_equals(entry->path, ".git/index") &&
        !text_ends(entry->path, "/.git/index"))
        mirror_tell(mirror, PROBLEM_LOSS, entry->path, "was not %s: %s",
                    entry->kind == ENTRY_GONE ? "deleted here" : "copied back", why);
    pass_over(mirror->ledger, entry);
    return true;
}

/* Does all but fetch a file, and returns whether one is to be. `count` is of the paths here. */
static bool take_change(struct transfer *transfer, const struct file_entry *entry, size_t *count)
{
    struct mirror *mirror = transfer->plan.mirror;
    bool is_new = ledger_get(mirror->ledger, entry->path).at[HERE_SIDE] == VERSION_GONE;
    bool is_bad_link =
        entry->kind == ENTRY_LINK && link_leads_outside(transfer->plan.work_dir, entry);
    if ((is_bad_link || entry->kind == ENTRY_OTHER) && !is_new)
        delete_here(transfer, entry->path);
    if (entry->kind == ENTRY_OTHER || entry->kind == ENTRY_FAILED) {
        mirror_tell_unreadable(mirror, entry, "back");
    } else if (is_bad_link) {
        mirror_tell(mirror, PROBLEM_OMISSION, entry->path,
                    "was not copied back: it is a link that may lead out of the work directory");
    } else if (is_new && ++*count > MAX_COPIED_ENTRIES) {
        mirror_tell(mirror, PROBLEM_LOSS, entry->path,
                    "was not copied back: the limit is %d files and folders; get it by name",
                    MAX_COPIED_ENTRIES);
        return false;
    } else if (!ledger_has_parent(mirror->ledger, entry->path)) {
        mirror_tell(mirror, PROBLEM_LOSS, entry->path,
                    "was not copied back, as its folder was not");
        return false;
    } else if (entry->kind != ENTRY_FILE) {
        make_folder_or_link(transfer, entry);
        return false;
    } else if (entry->size > MAX_COPIED_BYTES - transfer->total) {
        mirror_tell(mirror, PROBLEM_LOSS, entry->path,
                    "was not copied back: the limit is %d GiB for a block; get it by name",
                    (int)(MAX_COPIED_BYTES / GIB));
    } else {
        transfer->total += entry->size;
        return true;
    }
    pass_over(mirror->ledger, entry);
    return false;
}

static cellkeep_status receive_file(struct transfer *transfer, const struct file_entry *found,
                                    cellkeep_error **error)
{
    struct mirror *mirror = transfer->plan.mirror;
    struct file_entry file;
    if (!transfer_receive_entry(transfer, &file))
        return CELLKEEP_CANCELLED;
    file.path = found->path;
    /* The next scan will show that. */
    if (file.kind == ENTRY_GONE)
        return CELLKEEP_OK;
    if (file.kind != ENTRY_FILE) {
        mirror_tell_unreadable(mirror, &file, "back");
        pass_over(mirror->ledger, found);
        return CELLKEEP_OK;
    }
    if (file.size > MAX_COPIED_BYTES - transfer->done)
        return fail(error, CELLKEEP_UNAVAILABLE, "files grew past %d GiB as they were copied back",
                    (int)(MAX_COPIED_BYTES / GIB));
    struct draft draft;
    draft_open(&draft, transfer->plan.work_dir, file.path, (int)file.mode | DRAFT_EXACT);
    transfer_receive_content(transfer, &file, &draft);
    if (!draft.failure) {
        CLEANUP(spot_close) struct spot spot;
        spot_open(&spot, transfer, file.path, true);
        draft.failure = make_way(transfer, &spot, &file, draft.fd);
    }
    int failure = draft_finish(&draft);
    if (!failure)
        ledger_set(mirror->ledger, file.path, draft.version, file.version);
    else if (transfer->stop)
        return CELLKEEP_CANCELLED;
    else
        tell_failure(mirror, file.path, failure);
    mirror->needs_whole_walk[FAR_SIDE] |= failure == ENOSPC || failure == EDQUOT;
    return CELLKEEP_OK;
}

static cellkeep_status find_changes(struct transfer *transfer, struct findings *findings,
                                    cellkeep_error **error)
{
    struct mirror *mirror = transfer->plan.mirror;
    bool has_all = transfer_receive_entries(transfer, findings_add, findings);
    /* A fork has copied since the scan began, so the two cannot be compared. */
    if (has_all && ledger_generation(mirror->ledger) != mirror->generation) {
        findings_free(findings);
        has_all = transfer_send_path(transfer, TRANSFER_SCAN, "") &&
                  transfer_receive_entries(transfer, findings_add, findings);
    }
    if (!has_all)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the far work directory has far over %d files and folders; delete some, or get "
                    "files by name",
                    MAX_COPIED_ENTRIES);
    return findings_reduce(findings, mirror->ledger, FAR_SIDE) ? CELLKEEP_OK : fail_memory(error);
}

static cellkeep_status take_changes(struct transfer *transfer, cellkeep_error **error)
{
    CLEANUP(findings_free) struct findings findings = {0};
    TRY(find_changes(transfer, &findings, error));
    AUTO_FREE bool *is_asked_for = calloc(findings.count + 1, sizeof *is_asked_for);
    if (!is_asked_for)
        return fail_memory(error);
    /* Backwards, to empty a folder before its own turn. */
    for (size_t i = findings.count; i-- && !transfer->stop;) {
        struct file_entry entry = findings_get(&findings, i);
        if (entry.kind == ENTRY_GONE && !refuse(transfer, &entry))
            delete_here(transfer, entry.path);
    }
    size_t count = ledger_count(transfer->plan.mirror->ledger);
    for (size_t i = 0; i < findings.count && !transfer->stop; i++) {
        struct file_entry entry = findings_get(&findings, i);
        is_asked_for[i] = entry.kind != ENTRY_GONE && !refuse(transfer, &entry) &&
                          take_change(transfer, &entry, &count) &&
                          transfer_send_path(transfer, TRANSFER_GET, entry.path);
    }
    for (size_t i = 0; i < findings.count; i++) {
        struct file_entry entry = findings_get(&findings, i);
        if (is_asked_for[i])
            TRY(receive_file(transfer, &entry, error));
    }
    transfer->plan.mirror->replaces_nothing &= transfer->stop != NOT_STOPPED;
    return transfer->stop ? CELLKEEP_CANCELLED : CELLKEEP_OK;
}

cellkeep_status copy_back(struct transfer *transfer, cellkeep_error **error)
{
    struct mirror *mirror = transfer->plan.mirror;
    AUTO_UNLOCK *ledger = ledger_lock(mirror->ledger, transfer);
    if (!ledger)
        return CELLKEEP_CANCELLED;
    cellkeep_status status = take_changes(transfer, error);
    copy_rules_conclude(ledger_rules(ledger), &mirror->losses);
    return status;
}
