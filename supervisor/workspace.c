#include "supervisor/workspace.h"

#include "filetree/changes.h"
#include "filetree/draft.h"
#include "stream/relay.h"
#include "supervisor/keeper_link.h"
#include "supervisor/stream.h"
#include "supervisor/transfer.h"
#include "support/clock.h"
#include "support/files.h"

#include <errno.h>
#include <string.h>

static struct draft draft;
static bool has_draft;
static size_t consumed;
static char *to_remove;

static struct changes *changes;
/* What is to be reported when their work is done. */
static unsigned owed_acknowledgements;
static bool owes_list;

static void abandon_draft(void)
{
    if (has_draft)
        draft_abandon(&draft);
    has_draft = false;
}

static void begin_file(const struct packet *request)
{
    const char *root = packet_next_text(request, NULL);
    const char *path = root ? packet_next_text(request, root) : NULL;
    abandon_draft();
    /* A block may have removed it. */
    if (root)
        folder_make(root, 0777);
    draft_open(&draft, root ? root : "", path ? path : "", request->value);
    has_draft = true;
}

static void report_changes(void)
{
    AUTO_BUFFER paths = BUFFER(PACKET_MAX_SIZE);
    bool complete = changes && changes_list(changes, &paths);
    stream_report(
        (struct packet){REPORT_CHANGES, FILES_CHANNEL, complete, (uint32_t)paths.size, paths.data});
    owes_list = false;
}

static void watch_changes(const char *work_dir)
{
    /* The library has given up on that list, and must not take it for the next. */
    if (owes_list)
        report_changes();
    if (!changes && work_dir)
        changes = changes_new(work_dir);
    if (changes)
        changes_begin_block(changes);
    owed_acknowledgements++;
}

void workspace_serve(const struct packet *packet)
{
    const char *path = packet_next_text(packet, NULL);
    if (packet->type == PACKET_TRANSFER) {
        transfer_serve(packet);
    } else if (packet->type == PACKET_UNDO) {
        keeper_link_serve(packet);
    } else if (packet->type == REQUEST_PUT_FILE) {
        begin_file(packet);
    } else if (packet->type == PACKET_DATA && has_draft) {
        draft_write(&draft, packet->payload, packet->size);
        credit_return(&consumed, packet->size, FILES_CHANNEL, stream_outgoing());
    } else if (packet->type == PACKET_END && has_draft) {
        stream_report((struct packet){REPORT_FILE, FILES_CHANNEL, draft_finish(&draft)});
        has_draft = false;
    } else if (packet->type == REQUEST_REMOVE_FILE && path) {
        unlink(path);
    } else if (packet->type == REQUEST_REMOVE_FILE_LATER && path) {
        free(to_remove);
        to_remove = strdup(path);
    } else if (packet->type == REQUEST_WATCH_CHANGES) {
        watch_changes(path);
    } else if (packet->type == REQUEST_LIST_CHANGES) {
        if (changes)
            changes_end_block(changes, packet->value * MILLISECOND);
        owes_list = true;
    }
}

bool workspace_advance(void)
{
    transfer_advance();
    if (!owed_acknowledgements && !owes_list)
        return false;
    if (changes && !changes_advance(changes))
        return true;
    for (; owed_acknowledgements; owed_acknowledgements--)
        stream_report((struct packet){REPORT_ACK});
    if (owes_list)
        report_changes();
    return false;
}

void workspace_close(void)
{
    abandon_draft();
    transfer_close();
    if (to_remove)
        unlink(to_remove);
}
