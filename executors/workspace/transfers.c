/* A place's transfers, as its rounds see them: when each begins, its progress, and its end. */
#include "executors/workspace/mirror.h"
#include "executors/workspace/orders.h"
#include "executors/workspace/private.h"
#include "support/text.h"

#define TELL_EVERY SECOND
#define MEGABYTE 1000000

static bool is_copied(const struct workspace *workspace)
{
    return !workspace->link->traits.shares_folders && !workspace->link->traits.has_work_dir_mounted;
}

/* Leaves the error where that of the transfer would go. */
static struct transfer *begin(struct workspace *workspace, struct transfer_plan plan)
{
    struct transfers *transfers = &workspace->transfers;
    if (!plan.work_dir) {
        plan.work_dir = workspace->link->outer[WORK_FOLDER];
        plan.far_work_dir = workspace_is_direct(workspace, WORK_FOLDER)
                                ? NULL
                                : workspace->link->inner[WORK_FOLDER];
    }
    plan.mirror = transfers->mirror;
    transfers->number = (transfers->number + 1) % TRANSFER_NUMBERS;
    transfers->tell_at = clock_now() + TELL_EVERY;
    /* A cut link is noticed first, so that it is told as a lost place and not as a slow copy. */
    int64_t patience =
        remote_patience(workspace->link->options) + workspace->link->traits.network_margin;
    transfers->current = transfer_new(&plan, transfers->number, workspace->link->loop, patience);
    if (!transfers->current)
        fail_memory(&transfers->error);
    loop_again(workspace->link->loop);
    return transfers->current;
}

static void forget_outcome(struct transfers *transfers)
{
    cellkeep_error_free(TAKE(transfers->error));
    free(TAKE(transfers->answer));
}

void workspace_begin_order(struct workspace *workspace, const struct file_order *order)
{
    static const struct {
        transfer_work work;
        const char *verb;
    } kinds[] = {
        [ORDER_PUT] = {order_put, "putting"},
        [ORDER_GET] = {order_get, "getting"},
        [ORDER_LIST] = {order_list, "listing"},
    };
    forget_outcome(&workspace->transfers);
    AUTO_FREE char *activity =
        text_format("%s %s", kinds[order->kind].verb, *order->path ? order->path : "files");
    struct transfer *transfer =
        begin(workspace, (struct transfer_plan){
                             .work = kinds[order->kind].work,
                             .activity = activity ? activity : "a transfer",
                             .work_dir = order->folder,
                             .path = order->path,
                             .local_path = order->local_path,
                             .rules = order->folder ? NULL : protection_rules_for_files(workspace),
                         });
    if (transfer)
        transfer_start(transfer);
}

void transfers_begin_between(struct workspace *workspace, transfer_work work, const char *activity,
                             const char *here, const char *there)
{
    forget_outcome(&workspace->transfers);
    struct transfer *transfer =
        begin(workspace, (struct transfer_plan){work, activity, here, there});
    if (transfer)
        transfer_start(transfer);
}

void workspace_copy_in(struct workspace *workspace)
{
    const struct mirror *mirror = workspace->transfers.mirror;
    forget_outcome(&workspace->transfers);
    if (!mirror || (!mirror->needs_whole_walk[HERE_SIDE] && tree_is_quiet(mirror->tree)))
        return;
    struct transfer *transfer =
        begin(workspace, (struct transfer_plan){copy_in, "copying files in"});
    if (transfer)
        transfer_start(transfer);
}

/* The request leaves with that for the changed files, and no thread starts for an empty answer. */
void workspace_copy_back(struct workspace *workspace)
{
    struct mirror *mirror = workspace->transfers.mirror;
    forget_outcome(&workspace->transfers);
    struct transfer *transfer =
        mirror ? begin(workspace, (struct transfer_plan){copy_back, "copying files back"}) : NULL;
    if (!transfer)
        return;
    mirror->generation = ledger_generation(mirror->ledger);
    transfer_send_path(transfer, TRANSFER_SCAN, mirror->needs_whole_walk[FAR_SIDE] ? "" : NULL);
    mirror->needs_whole_walk[FAR_SIDE] = false;
    transfers_advance(workspace);
}

bool workspace_is_transferring(const struct workspace *workspace)
{
    return workspace->transfers.current;
}

void workspace_cancel_transfer(struct workspace *workspace, bool for_silence)
{
    struct transfers *transfers = &workspace->transfers;
    if (transfers->current && transfers->filling != FILLING)
        transfer_stop(transfers->current, for_silence ? STOPPED_BY_SILENCE : STOPPED_BY_CANCEL);
}

cellkeep_status workspace_take_transfer(struct workspace *workspace, char **answer,
                                        cellkeep_error **error)
{
    struct transfers *transfers = &workspace->transfers;
    if (answer)
        *answer = TAKE(transfers->answer);
    return transfers->error ? fail_with(error, &transfers->error) : CELLKEEP_OK;
}

void workspace_tell_of_copies(struct workspace *workspace, json_t *result, struct buffer *note)
{
    struct transfers *transfers = &workspace->transfers;
    protection_tell(workspace, note);
    if (!transfers->mirror)
        return;
    if (!transfers->current)
        mirror_take_problems(transfers->mirror, result, note);
    if (!transfers->current && !transfers->error)
        return;
    const char *cause =
        transfers->current ? "the executor was stopped" : cellkeep_error_message(transfers->error);
    buffer_printf(note, " Files that the block changed may be missing here (%s).", cause);
    json_array_append_new(json_object_get(result, "copy_problems"),
                          json_pack("{ss so}", "path", ".", "problem",
                                    json_sprintf("was not wholly copied back: %s", cause)));
    forget_outcome(transfers);
}

void transfers_inherit(struct workspace *workspace, const struct workspace *source)
{
    const struct mirror *theirs = source->transfers.mirror;
    if (theirs)
        workspace->transfers.inherited = ledger_share(theirs->ledger);
}

static void begin_filling(struct workspace *workspace)
{
    struct transfers *transfers = &workspace->transfers;
    forget_outcome(transfers);
    if (!transfers->mirror)
        transfers->mirror = mirror_new(workspace->link->outer[WORK_FOLDER]);
    struct ledger *ledger = transfers->inherited ? TAKE(transfers->inherited)
                                                 : ledger_new(&workspace->protection.rules);
    struct mirror *mirror = transfers->mirror;
    if (!mirror || !ledger) {
        ledger_release(ledger);
        fail_memory(&transfers->error);
        return;
    }
    ledger_release(mirror->ledger);
    mirror->ledger = ledger;
    mirror->is_refilling = transfers->was_filled;
    mirror->needs_whole_walk[HERE_SIDE] = mirror->needs_whole_walk[FAR_SIDE] = true;
    workspace_copy_in(workspace);
}

bool transfers_fill(struct workspace *workspace)
{
    struct transfers *transfers = &workspace->transfers;
    if (!is_copied(workspace))
        return true;
    if (!transfers->current && transfers->filling == UNFILLED) {
        transfers->filling = FILLING;
        begin_filling(workspace);
    }
    if (transfers->current)
        return false;
    if (workspace_take_transfer(workspace, NULL, &workspace->link->error) != CELLKEEP_OK) {
        transfers->filling = UNFILLED;
        link_give_up(workspace->link);
        return false;
    }
    transfers->filling = FILLED;
    transfers->was_filled = true;
    return true;
}

/* A path may have anything in it, and this goes to a terminal. */
static void tell(struct workspace *workspace, const char *text)
{
    size_t size;
    AUTO_FREE char *line = text ? text_valid_copy(text, strlen(text), &size) : NULL;
    for (char *byte = line; byte && *byte; byte++) {
        bool is_c1 = byte[0] == '\xC2' && (unsigned char)byte[1] < 0xA0;
        if (is_c1 || (unsigned char)*byte < ' ')
            memset(byte, '?', is_c1 ? 2 : 1);
    }
    if (line)
        events_add(workspace->link->events, CELLKEEP_EVENT_PROGRESS, line, size);
}

static void tell_progress(struct workspace *workspace)
{
    struct transfers *transfers = &workspace->transfers;
    const struct transfer *transfer = transfers->current;
    if (!loop_due(workspace->link->loop, transfers->tell_at))
        return;
    transfers->tell_at = clock_now() + TELL_EVERY;
    loop_due(workspace->link->loop, transfers->tell_at);
    AUTO_FREE char *line =
        text_format("%s: %.1f of %.1f MB", transfer->plan.activity,
                    (double)transfer->done / MEGABYTE, (double)transfer->total / MEGABYTE);
    if (transfer->total)
        tell(workspace, line);
}

static void conclude(struct workspace *workspace)
{
    struct transfers *transfers = &workspace->transfers;
    struct transfer *transfer = TAKE(transfers->current);
    struct mirror *mirror = transfers->mirror;
    transfers->error = TAKE(transfer->error);
    transfers->answer = TAKE(transfer->answer);
    if (transfer->plan.work == copy_back && transfers->error)
        mirror->needs_whole_walk[FAR_SIDE] = true;
    if (mirror && mirror->omissions.size) {
        tell(workspace, mirror->omissions.data);
        buffer_free(&mirror->omissions);
        mirror->omission_count = 0;
    }
    transfer_free(transfer);
    loop_again(workspace->link->loop);
}

void transfers_advance(struct workspace *workspace)
{
    struct transfers *transfers = &workspace->transfers;
    if (transfers->current && transfer_advance(transfers->current, &workspace->link->stream))
        conclude(workspace);
    else if (transfers->current)
        tell_progress(workspace);
    if (!stream_is_open(&workspace->link->stream))
        transfers->filling = UNFILLED;
}

void transfers_take_packet(struct transfers *transfers, const struct packet *packet)
{
    if (transfers->current)
        transfer_take_packet(transfers->current, packet);
}

static void free_mirror(void *mirror)
{
    mirror_free(mirror);
}

bool transfers_close(struct workspace *workspace)
{
    struct transfers *transfers = &workspace->transfers;
    if (transfers->current)
        transfer_stop(transfers->current, STOPPED_BY_CANCEL);
    transfers_advance(workspace);
    if (transfers->current)
        return false;
    forget_outcome(transfers);
    ledger_release(TAKE(transfers->inherited));
    if (transfers->mirror)
        task_start(&transfers->freeing, workspace->link->loop, free_mirror,
                   TAKE(transfers->mirror));
    return task_has_ended(&transfers->freeing);
}
