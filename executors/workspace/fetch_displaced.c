#include "executors/workspace/fetch_displaced.h"

#include "executors/workspace/mirror.h"
#include "executors/workspace/orders.h"
#include "support/files.h"

#include <errno.h>

static int make_link(const char *root, const struct file_entry *link)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent_in(root, link->path, true, &name);
    return folder < 0 || symlinkat(link->target, folder, name) < 0 ? errno : 0;
}

static int receive_file(struct transfer *transfer, const struct file_entry *listed)
{
    struct file_entry file;
    if (!transfer_receive_entry(transfer, &file))
        return ECANCELED;
    if (file.kind != ENTRY_FILE)
        return file.failure ? file.failure : ENXIO;
    struct draft draft;
    draft_open(&draft, transfer->plan.work_dir, listed->path, (int)file.mode | DRAFT_EXACT);
    if (file.size > listed->size)
        draft.failure = ESTALE;
    transfer_receive_content(transfer, &file, &draft);
    return draft_finish(&draft);
}

cellkeep_status fetch_displaced(struct transfer *transfer, cellkeep_error **error)
{
    CLEANUP(findings_free) struct findings findings = {0};
    if (!transfer_send_path(transfer, TRANSFER_LIST_WHOLE, "") ||
        !transfer_receive_entries(transfer, findings_add, &findings))
        return fail(error, CELLKEEP_UNAVAILABLE, "they are too many");
    struct ledger *nothing_known = ledger_new(&(struct file_rules){0});
    bool is_sorted = nothing_known && findings_reduce(&findings, nothing_known, FAR_SIDE);
    ledger_release(nothing_known);
    if (!is_sorted)
        return fail_memory(error);
    if (!folder_make(transfer->plan.work_dir, 0700))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make %s", transfer->plan.work_dir);
    for (size_t i = 0; i < findings.count; i++) {
        struct file_entry entry = findings_get(&findings, i);
        if (entry.size > MAX_COPIED_BYTES - transfer->total)
            return fail(error, CELLKEEP_UNAVAILABLE, "they are over %d GiB",
                        (int)(MAX_COPIED_BYTES / GIB));
        transfer->total += entry.size;
        if (entry.kind == ENTRY_FILE)
            transfer_send_path(transfer, TRANSFER_GET, entry.path);
    }
    int first_failure = 0;
    for (size_t i = 0; i < findings.count; i++) {
        struct file_entry entry = findings_get(&findings, i);
        int failure = entry.kind == ENTRY_FILE   ? receive_file(transfer, &entry)
                      : entry.kind == ENTRY_LINK ? make_link(transfer->plan.work_dir, &entry)
                                                 : entry.failure;
        first_failure = first_failure ? first_failure : failure;
    }
    return first_failure
               ? fail(error, CELLKEEP_UNAVAILABLE, "%s", explain_file_failure(first_failure))
               : CELLKEEP_OK;
}
