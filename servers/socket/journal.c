#include "servers/socket/journal.h"

#include "servers/socket/address.h"
#include "support/files.h"
#include "support/json.h"

#include <string.h>

#define PIECE_SIZE (256 * KIB)
/* Past the first, blocks are kept without their results; past the second, not at all. */
#define MAX_WITH_RESULTS CELLKEEP_MAX_DOCUMENT_SIZE
#define MAX_SIZE (2 * CELLKEEP_MAX_DOCUMENT_SIZE)

struct journal journal_new(void)
{
    return (struct journal){.fd = address_private_file()};
}

void journal_free(struct journal *journal)
{
    close_descriptor(&journal->fd);
}

static bool append(struct journal *journal, const struct buffer *frames)
{
    bool written = !frames->failed && journal->size + frames->size <= MAX_SIZE &&
                   lseek(journal->fd, (off_t)journal->size, SEEK_SET) >= 0 &&
                   file_write_all(journal->fd, frames->data, frames->size);
    journal->size += written ? frames->size : 0;
    journal->incomplete |= !written;
    return written;
}

void journal_add_block(struct journal *journal, const struct frame *request, const char *result)
{
    bool has_room = journal->size + strlen(result) <= MAX_WITH_RESULTS;
    journal->incomplete |= !has_room;
    AUTO_BUFFER frames = BUFFER(MAX_SIZE);
    json_t *header =
        json_pack("{ss? sI}", "language", json_text_or(request->header, "language", NULL),
                  "code_size", (json_int_t)request->size);
    AUTO_BUFFER body = BUFFER(MAX_SIZE);
    buffer_append(&body, request->body, request->size);
    buffer_add(&body, has_room ? result : "");
    frames.failed = !frame_write(&frames, "block", header, body.data, body.size) || body.failed;
    append(journal, &frames);
}

void journal_add_remark(struct journal *journal, const char *text)
{
    AUTO_BUFFER frames = BUFFER(MAX_SIZE);
    frames.failed = !text || !frame_write(&frames, "remark", NULL, text, strlen(text));
    append(journal, &frames);
}

void journal_copy(struct journal *journal, const struct journal *source)
{
    journal->incomplete = source->incomplete;
    for (size_t offset = 0; offset < source->size;) {
        AUTO_BUFFER piece = BUFFER(PIECE_SIZE);
        if (!journal_read(source, &offset, source->size, &piece) || !append(journal, &piece)) {
            journal->size = 0;
            journal->incomplete = true;
            return;
        }
    }
}

bool journal_read(const struct journal *journal, size_t *offset, size_t end, struct buffer *out)
{
    size_t size = end - *offset < PIECE_SIZE ? end - *offset : PIECE_SIZE;
    char *room = buffer_reserve(out, size);
    if (!room || pread(journal->fd, room, size, (off_t)*offset) != (ssize_t)size)
        return false;
    buffer_resize(out, out->size + size);
    *offset += size;
    return true;
}
