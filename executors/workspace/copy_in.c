/* Sends what has changed in the caller's work directory. */
#include "executors/workspace/mirror.h"
#include "executors/workspace/orders.h"

#include <errno.h>

#define REMEDY "choose a smaller --work-dir, and put large files by name"

static cellkeep_status refuse_count(const struct transfer *transfer, cellkeep_error **error)
{
    return fail(error, CELLKEEP_INVALID,
                "the work directory %s has over %d files and folders, too many to copy to a place "
                "that shares no folder; " REMEDY,
                transfer->plan.work_dir, MAX_COPIED_ENTRIES);
}

/* False past the limits. A new rule may hide what was found before it, so the walk is made again.
 */
static bool find_shown(struct transfer *transfer, struct findings *findings, bool walks_all)
{
    struct mirror *mirror = transfer->plan.mirror;
    struct copy_rules *rules = ledger_rules(mirror->ledger);
    for (size_t known = SIZE_MAX; known != rules->rules.list.size; walks_all = true) {
        known = rules->rules.list.size;
        findings_free(findings);
        tree_begin(mirror->tree, walks_all ? "" : NULL);
        for (struct file_entry entry; tree_next(mirror->tree, &entry);)
            if (transfer->stop || (copy_rules_let_in(rules, transfer->plan.work_dir, entry.path) &&
                                   !findings_add(findings, &entry)))
                return false;
    }
    return true;
}

static cellkeep_status find_changes(struct transfer *transfer, struct findings *findings,
                                    bool walks_all, cellkeep_error **error)
{
    struct mirror *mirror = transfer->plan.mirror;
    size_t count = ledger_count(mirror->ledger);
    if (!find_shown(transfer, findings, walks_all))
        return refuse_count(transfer, error);
    if (!findings_reduce(findings, mirror->ledger, HERE_SIDE))
        return fail_memory(error);
    uint64_t bytes = 0;
    for (size_t i = 0; i < findings->count; i++) {
        struct file_entry entry = findings_get(findings, i);
        bytes += entry.size;
        count += entry.kind != ENTRY_GONE;
        count -= ledger_get(mirror->ledger, entry.path).at[HERE_SIDE] != VERSION_GONE;
    }
    transfer->total = bytes;
    if (mirror->is_refilling)
        return CELLKEEP_OK;
    if (count > MAX_COPIED_ENTRIES && count > ledger_count(mirror->ledger))
        return refuse_count(transfer, error);
    if (bytes > MAX_COPIED_BYTES)
        return fail(error, CELLKEEP_INVALID,
                    "the work directory %s has %.1f GiB to copy to a place that shares no folder, "
                    "and the limit is %d GiB; " REMEDY,
                    transfer->plan.work_dir, (double)bytes / GIB, (int)(MAX_COPIED_BYTES / GIB));
    return CELLKEEP_OK;
}

struct sending {
    bool is_sent;
    uint64_t version;
};

static struct sending send_change(struct transfer *transfer, struct file_entry entry)
{
    struct mirror *mirror = transfer->plan.mirror;
    AUTO_CLOSE int fd = -1;
    if (entry.kind == ENTRY_FILE)
        fd = entry_open(transfer->plan.work_dir, entry.path, &entry);
    /* The ledger must not have it, or a copy back would take it for safe to replace. */
    if (entry.kind == ENTRY_OTHER || entry.kind == ENTRY_FAILED) {
        mirror_tell_unreadable(mirror, &entry, "in");
        return (struct sending){false};
    }
    if (entry.kind == ENTRY_LINK && link_leads_outside(transfer->plan.work_dir, &entry))
        mirror_tell(mirror, PROBLEM_OMISSION, entry.path,
                    "is a link out of the work directory, and what it leads to was not copied in");
    if (transfer_send_entry(transfer, TRANSFER_COPY, &entry) && fd >= 0)
        transfer_send_content(transfer, fd, entry.size, NULL);
    return (struct sending){true, entry.version};
}

/* False if it is to be tried again. */
static bool take_answer(struct transfer *transfer, const struct file_entry *sent, uint64_t version)
{
    struct mirror *mirror = transfer->plan.mirror;
    struct file_entry made;
    if (!transfer_receive_entry(transfer, &made))
        return false;
    if (made.kind != ENTRY_FAILED && (made.kind == ENTRY_GONE) == (version == VERSION_GONE)) {
        ledger_set(mirror->ledger, sent->path, version, made.version);
        return true;
    }
    mirror_tell(mirror, PROBLEM_LOSS, sent->path, "was not %s: %s",
                version == VERSION_GONE ? "deleted at the far end" : "copied in",
                explain_file_failure(made.failure));
    return made.failure != ENOSPC && made.failure != EDQUOT;
}

cellkeep_status copy_in(struct transfer *transfer, cellkeep_error **error)
{
    struct mirror *mirror = transfer->plan.mirror;
    AUTO_UNLOCK *ledger = ledger_lock(mirror->ledger, transfer);
    if (!ledger)
        return CELLKEEP_CANCELLED;
    CLEANUP(findings_free) struct findings findings = {0};
    bool walks_all = mirror->needs_whole_walk[HERE_SIDE];
    mirror->needs_whole_walk[HERE_SIDE] = true;
    TRY(find_changes(transfer, &findings, walks_all, error));
    AUTO_FREE struct sending *sendings = calloc(findings.count + 1, sizeof *sendings);
    if (!sendings)
        return fail_memory(error);
    for (size_t i = 0; i < findings.count && !transfer->stop; i++)
        sendings[i] = send_change(transfer, findings_get(&findings, i));
    bool is_whole = true;
    for (size_t i = 0; i < findings.count && !transfer->stop; i++) {
        struct file_entry entry = findings_get(&findings, i);
        if (sendings[i].is_sent)
            is_whole &= take_answer(transfer, &entry, sendings[i].version);
    }
    if (transfer->stop)
        return CELLKEEP_CANCELLED;
    mirror->needs_whole_walk[HERE_SIDE] = !is_whole;
    mirror->is_refilling = false;
    return CELLKEEP_OK;
}
