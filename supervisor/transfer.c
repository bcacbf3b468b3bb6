#include "supervisor/transfer.h"

#include "filetree/draft.h"
#include "filetree/tree.h"
#include "stream/transfer_messages.h"
#include "supervisor/stream.h"
#include "support/clock.h"
#include "support/files.h"
#include "support/remove.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define STEP_TIME MILLISECOND

static char *work_dir;
/* Kept from one scan to the next. */
static struct tree *watched;

static struct {
    bool is_open;
    int number;
    size_t consumed;
    int64_t uncredited;

    /* The file that is coming in. */
    bool has_draft;
    struct draft draft;
    int64_t modified;

    /* Gets, lists and scans that wait their turn, of which `served` bytes have had it. */
    struct buffer requests;
    size_t served;
    /* The one being answered has a file with bytes left, or a walk with entries left. */
    int file;
    struct tree *walk;
    uint64_t left;
} self = {.file = -1};

static void answer(enum transfer_message message, const void *payload, size_t size)
{
    self.uncredited += (int64_t)(PACKET_HEADER_SIZE + size);
    stream_report(transfer_packet(self.number, message, payload, size));
}

static void answer_entry(struct file_entry entry)
{
    AUTO_BUFFER bytes = BUFFER(CHUNK_SIZE);
    entry.path = entry.target = "";
    entry_write(&bytes, &entry);
    answer(TRANSFER_ENTRIES, bytes.data, bytes.size);
}

static void forget_source(void)
{
    close_descriptor(&self.file);
    if (self.walk != watched)
        tree_free(self.walk);
    self.walk = NULL;
}

static void end_answer(int failure)
{
    AUTO_BUFFER bytes = BUFFER(NUMBER_SIZE);
    packet_add_number(&bytes, (uint32_t)failure);
    answer(TRANSFER_END, bytes.data, bytes.size);
    forget_source();
}

void transfer_close(void)
{
    if (self.has_draft)
        draft_abandon(&self.draft);
    forget_source();
    buffer_free(&self.requests);
    self = (typeof(self)){.file = -1, .requests = BUFFER(256 * MIB)};
}

/* Makes the path what the entry says, short of a file's content. */
static struct file_entry make_way(const struct file_entry *wanted)
{
    const char *name;
    char whole[PATH_MAX + 32];
    AUTO_CLOSE int folder =
        folder_open_parent_in(work_dir, wanted->path, wanted->kind != ENTRY_GONE, &name);
    if (folder < 0)
        return entry_of_failure("", errno);
    enum entry_kind kind = entry_look(folder, name, NULL).kind;
    snprintf(whole, sizeof whole, "/proc/self/fd/%d/%s", folder, name);
    if (kind != ENTRY_GONE && (kind != wanted->kind || kind == ENTRY_LINK))
        remove_tree(whole);
    if ((wanted->kind == ENTRY_FOLDER && kind != ENTRY_FOLDER && mkdirat(folder, name, 0777) < 0) ||
        (wanted->kind == ENTRY_LINK && symlinkat(wanted->target, folder, name) < 0))
        return entry_of_failure("", errno);
    struct file_entry made = entry_look(folder, name, NULL);
    return wanted->kind == ENTRY_GONE && made.kind != ENTRY_GONE ? entry_of_failure("", EACCES)
                                                                 : made;
}

static void begin_taking(const struct packet *request, bool is_copy)
{
    struct file_entry entry;
    if (self.has_draft || !entry_parse(request->payload, request->size, &(size_t){0}, &entry)) {
        answer_entry(entry_of_failure("", EINVAL));
        return;
    }
    struct file_entry made = is_copy ? make_way(&entry) : entry;
    if (entry.kind != ENTRY_FILE) {
        answer_entry(made);
        return;
    }
    draft_open(&self.draft, work_dir, entry.path, (int)entry.mode | (is_copy ? DRAFT_EXACT : 0));
    self.has_draft = true;
    self.modified = entry.modified;
}

static void finish_taking(int failure)
{
    if (!self.draft.failure)
        self.draft.failure = failure;
    draft_set_time(&self.draft, self.modified);
    failure = draft_finish(&self.draft);
    self.has_draft = false;
    answer_entry(failure ? entry_of_failure("", failure)
                         : (struct file_entry){.kind = ENTRY_FILE, .version = self.draft.version});
}

void transfer_serve(const struct packet *packet)
{
    enum transfer_message message = transfer_message_of(packet);
    if (message == TRANSFER_OPEN && packet_next_text(packet, NULL)) {
        transfer_close();
        free(work_dir);
        work_dir = strdup(packet->payload);
        self.is_open = work_dir;
        self.number = transfer_number_of(packet);
        return;
    }
    if (!self.is_open || transfer_number_of(packet) != self.number)
        return;
    if (message == TRANSFER_CLOSE) {
        transfer_close();
        return;
    }
    if (message == TRANSFER_CREDIT) {
        self.uncredited -= transfer_amount_of(packet);
        return;
    }
    if (message == TRANSFER_PUT || message == TRANSFER_COPY) {
        /* A block may have removed it. */
        if (access(work_dir, F_OK) < 0)
            folder_make(work_dir, 0777);
        begin_taking(packet, message == TRANSFER_COPY);
    } else if (message == TRANSFER_DATA && self.has_draft) {
        draft_write(&self.draft, packet->payload, packet->size);
    } else if (message == TRANSFER_END && self.has_draft) {
        finish_taking((int)transfer_amount_of(packet));
    } else {
        packet_write(&self.requests, *packet);
    }
    transfer_consume(&self.consumed, packet, stream_outgoing());
}

static void begin_answer(const struct packet *request)
{
    enum transfer_message message = transfer_message_of(request);
    const char *path = packet_next_text(request, NULL);
    if (message == TRANSFER_GET) {
        struct file_entry entry;
        self.file = entry_open(work_dir, path ? path : "", &entry);
        self.left = entry.size;
        answer_entry(entry);
        return;
    }
    if (message == TRANSFER_SCAN && !watched)
        watched = tree_new(work_dir, TREE_WATCHED);
    enum tree_use use = message == TRANSFER_LIST_WHOLE ? TREE_WHOLE : TREE_LISTED;
    self.walk = message == TRANSFER_SCAN ? watched : tree_new(work_dir, use);
    /* One too many shows the library that there are more. */
    self.left = message == TRANSFER_LIST ? MAX_LISTED + 2 : UINT64_MAX;
    if (self.walk)
        tree_begin(self.walk, path);
    else
        end_answer(ENOMEM);
}

static void send_content(void)
{
    char chunk[CHUNK_SIZE];
    size_t size = self.left < sizeof chunk ? self.left : sizeof chunk;
    int failure = size ? entry_read_content(self.file, chunk, &size) : 0;
    if (size)
        answer(TRANSFER_DATA, chunk, size);
    self.left -= size;
    if (failure || !self.left)
        end_answer(failure);
}

static void send_entries(int64_t until)
{
    AUTO_BUFFER bytes = BUFFER(2 * CHUNK_SIZE);
    struct file_entry entry;
    bool has_more;
    while ((has_more = self.left && tree_next(self.walk, &entry))) {
        entry_write(&bytes, &entry);
        self.left--;
        if (bytes.size >= CHUNK_SIZE || clock_now() > until)
            break;
    }
    if (bytes.size && !bytes.failed)
        answer(TRANSFER_ENTRIES, bytes.data, bytes.size);
    if (!has_more || bytes.failed)
        end_answer(bytes.failed ? ENOMEM : 0);
}

bool transfer_can_advance(void)
{
    return (self.file >= 0 || self.walk || self.served < self.requests.size) &&
           self.uncredited < (int64_t)TRANSFER_WINDOW &&
           stream_outgoing()->size + CHUNK_SIZE < TRANSFER_BATCH;
}

void transfer_advance(void)
{
    struct packet request;
    for (int64_t until = clock_now() + STEP_TIME; transfer_can_advance() && clock_now() < until;) {
        if (self.file >= 0)
            send_content();
        else if (self.walk)
            send_entries(until);
        else if (packet_read(&self.requests, &self.served, &request) == PACKET_WHOLE)
            begin_answer(&request);
    }
}
