/* The files of a place that shares no folder: its supervisor handles them. */
#include "executors/workspace/private.h"
#include "support/text.h"

#include <errno.h>

static void forget_all(struct workspace *workspace)
{
    buffer_free(&workspace->streamed.waiting);
    workspace->streamed.sent = workspace->streamed.uncredited = 0;
    workspace->streamed.unwanted_files = workspace->streamed.unwanted_lists = 0;
    /* Whoever waits for these goes on to start a job, and learns from that what was lost. */
    workspace->files_pending = 0;
    if (!workspace->link->traits.shares_folders)
        workspace->is_looking = workspace->is_listing = false;
}

/* Sends the waiting packets, as far as there is credit for them. */
static void advance(struct workspace *workspace)
{
    struct buffer *waiting = &workspace->streamed.waiting;
    struct packet packet;
    for (size_t next = workspace->streamed.sent;
         packet_read(waiting, &next, &packet) == PACKET_WHOLE; workspace->streamed.sent = next) {
        size_t cost = packet.type == PACKET_DATA ? packet.size : 0;
        if (workspace->streamed.uncredited + cost > WINDOW)
            break;
        workspace->streamed.uncredited += cost;
        packet_write(&workspace->link->stream.outgoing, packet);
    }
    /* A file that is cut short must not be finished. */
    if (waiting->failed)
        stream_close(&workspace->link->stream);
    stream_flush(&workspace->link->stream);
    if (workspace->streamed.sent == waiting->size) {
        buffer_free(waiting);
        workspace->streamed.sent = 0;
    }
    if (!stream_is_open(&workspace->link->stream))
        forget_all(workspace);
}

static void enqueue(struct workspace *workspace, enum packet_type type, int32_t value,
                    const char *payload, size_t size)
{
    packet_write(&workspace->streamed.waiting,
                 (struct packet){type, FILES_CHANNEL, value, (uint32_t)size, payload});
}

static void put(struct workspace *workspace, enum place_folder folder, const char *path, int how,
                const char *data, size_t size)
{
    AUTO_BUFFER names = BUFFER(PACKET_MAX_SIZE);
    packet_add_text(&names, workspace->link->inner[folder]);
    packet_add_text(&names, path);
    if (names.failed) {
        workspace->file_failure = ENAMETOOLONG;
        return;
    }
    enqueue(workspace, REQUEST_PUT_FILE, how, names.data, names.size);
    for (size_t at = 0; at < size; at += CHUNK_SIZE)
        enqueue(workspace, PACKET_DATA, 0, data + at,
                size - at < CHUNK_SIZE ? size - at : CHUNK_SIZE);
    enqueue(workspace, PACKET_END, 0, NULL, 0);
    workspace->files_pending++;
    advance(workspace);
}

/* It waits behind the files, one of which it may be about. */
static void remove_file(struct workspace *workspace, enum packet_type type,
                        enum place_folder folder, const char *path)
{
    AUTO_FREE char *whole = text_format("%s/%s", workspace->link->inner[folder], path);
    if (whole)
        enqueue(workspace, type, 0, whole, strlen(whole) + 1);
    advance(workspace);
}

static void watch_changes(struct workspace *workspace)
{
    const char *work_dir = workspace->link->inner[WORK_FOLDER];
    stream_send(&workspace->link->stream,
                (struct packet){REQUEST_WATCH_CHANGES, FILES_CHANNEL, 0,
                                (uint32_t)strlen(work_dir) + 1, work_dir});
}

static void list_changes(struct workspace *workspace, int64_t allowed)
{
    int32_t milliseconds = allowed > SECOND ? 1000 : allowed > 0 ? allowed / MILLISECOND : 0;
    stream_send(&workspace->link->stream,
                (struct packet){REQUEST_LIST_CHANGES, FILES_CHANNEL, milliseconds});
    advance(workspace);
}

const struct workspace_access streamed_access = {put, remove_file, watch_changes, list_changes,
                                                 advance};

static bool take_file_report(struct workspace *workspace, int failure)
{
    if (workspace->streamed.unwanted_files) {
        workspace->streamed.unwanted_files--;
        return true;
    }
    if (!workspace->files_pending)
        return false;
    workspace->files_pending--;
    if (!workspace->file_failure)
        workspace->file_failure = failure;
    return true;
}

static bool stays_inside(const char *path)
{
    return *path != '/' && !text_equals(path, "..") && !text_starts(path, "../") &&
           !strstr(path, "/../") && !text_ends(path, "/..");
}

static bool take_list(struct workspace *workspace, const struct packet *report)
{
    if (workspace->streamed.unwanted_lists) {
        workspace->streamed.unwanted_lists--;
        return true;
    }
    if (!workspace->is_listing)
        return false;
    for (const char *path = NULL; (path = packet_next_text(report, path));) {
        if (!stays_inside(path))
            return false;
        packet_add_text(&workspace->changed, path);
    }
    workspace->changed_is_complete = report->value;
    workspace->is_looking = workspace->is_listing = false;
    return true;
}

bool workspace_take_packet(struct workspace *workspace, const struct packet *packet)
{
    if (workspace_is_direct(workspace, WORK_FOLDER))
        return false;
    if (packet->type == PACKET_TRANSFER) {
        transfers_take_packet(&workspace->transfers, packet);
        return true;
    }
    if (packet->type == PACKET_UNDO)
        return keeping_take_packet(workspace, packet);
    if (packet->type == REPORT_FILE)
        return take_file_report(workspace, packet->value);
    if (packet->type == REPORT_CHANGES)
        return !workspace->link->traits.shares_folders && take_list(workspace, packet);
    if (packet->type != PACKET_CREDIT || packet->value < 0 ||
        (size_t)packet->value > workspace->streamed.uncredited)
        return false;
    workspace->streamed.uncredited -= (size_t)packet->value;
    return true;
}
