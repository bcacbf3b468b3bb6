#include "executors/workspace/transfer.h"

#include "support/json.h"
#include "support/lock.h"

#include <errno.h>
#include <string.h>

/* A window, and the short answers to the largest copy, which wait for no credit. */
#define MAX_INBOX (32 * MIB)
/* A far end that moves less than a byte in this time uses up its patience too. */
#define TIME_FOR_A_BYTE MILLISECOND

static const char *keep_text(struct transfer *transfer, const char *text)
{
    if (!text || !json_add_raw(transfer->texts, "%s", text)) {
        transfer->outbox.failed |= text != NULL;
        return NULL;
    }
    return json_string_value(json_array_get(transfer->texts, json_array_size(transfer->texts) - 1));
}

struct transfer *transfer_new(const struct transfer_plan *plan, int number, struct loop *loop,
                              int64_t patience)
{
    struct transfer *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return NULL;
    *transfer = (struct transfer){
        .plan = *plan,
        .number = number,
        .texts = json_array(),
        .loop = loop,
        .patience = patience,
        .deadline = clock_now() + patience,
        .taken = BUFFER(MAX_INBOX),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .outbox = BUFFER(TRANSFER_WINDOW),
        .inbox = BUFFER(MAX_INBOX),
    };
    struct transfer_plan *own = &transfer->plan;
    const char **texts[] = {&own->activity, &own->work_dir, &own->far_work_dir, &own->path,
                            &own->local_path};
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = keep_text(transfer, *texts[i]);
    if (!transfer->outbox.failed)
        return transfer;
    transfer_free(transfer);
    return NULL;
}

void transfer_free(struct transfer *transfer)
{
    cellkeep_error_free(transfer->error);
    free(transfer->answer);
    json_decref(transfer->texts);
    buffer_free(&transfer->taken);
    buffer_free(&transfer->outbox);
    buffer_free(&transfer->inbox);
    pthread_mutex_destroy(&transfer->lock);
    pthread_cond_destroy(&transfer->changed);
    free(transfer);
}

static void explain_stop(struct transfer *transfer)
{
    static const char *const causes[] = {
        [STOPPED_BY_CANCEL] = "it was cancelled",
        [STOPPED_BY_STALL] = "the far end stalled; --link-timeout allows it longer",
        [STOPPED_BY_SILENCE] = "the far end did not answer in time",
        [STOPPED_BY_LOSS] = "the place was lost",
        [STOPPED_BY_NONSENSE] = "the far end broke the rules of the stream",
    };
    enum transfer_stop why = transfer->stop;
    cellkeep_error_free(TAKE(transfer->error));
    fail(&transfer->error, why == STOPPED_BY_CANCEL ? CELLKEEP_CANCELLED : CELLKEEP_UNAVAILABLE,
         "%s did not finish: %s", transfer->plan.activity, causes[why]);
}

static void run(void *data)
{
    struct transfer *transfer = data;
    if (transfer->plan.work(transfer, &transfer->error) != CELLKEEP_OK && transfer->stop)
        explain_stop(transfer);
}

void transfer_start(struct transfer *transfer)
{
    transfer->has_started = true;
    if (!task_try_start(&transfer->task, transfer->loop, run, transfer))
        fail_errno(&transfer->error, CELLKEEP_UNAVAILABLE, "cannot start a thread for %s",
                   transfer->plan.activity);
}

void transfer_stop(struct transfer *transfer, enum transfer_stop why)
{
    LOCK_SCOPE(&transfer->lock);
    if (!transfer->stop) {
        transfer->stop = why;
        pthread_cond_signal(&transfer->changed);
        loop_ring(transfer->loop);
    }
}

static void note_movement(struct transfer *transfer, size_t bytes)
{
    int64_t latest = clock_now() + transfer->patience;
    int64_t earned = transfer->deadline + (int64_t)bytes * TIME_FOR_A_BYTE;
    transfer->deadline = earned < latest ? earned : latest;
}

static bool deliver(struct transfer *transfer, const struct packet *packet)
{
    LOCK_SCOPE(&transfer->lock);
    pthread_cond_signal(&transfer->changed);
    if (transfer_message_of(packet) != TRANSFER_CREDIT) {
        packet_write(&transfer->inbox, *packet);
        note_movement(transfer, PACKET_HEADER_SIZE + packet->size);
        return !transfer->inbox.failed;
    }
    int64_t amount = transfer_amount_of(packet);
    if (amount < 0 || amount > transfer->uncredited)
        return false;
    transfer->uncredited -= amount;
    note_movement(transfer, (size_t)amount);
    return true;
}

void transfer_take_packet(struct transfer *transfer, const struct packet *packet)
{
    if (transfer_number_of(packet) != transfer->number || transfer->stop)
        return;
    if (!deliver(transfer, packet))
        transfer_stop(transfer, STOPPED_BY_NONSENSE);
    else if (transfer->has_started)
        return;
    else if (transfer_message_of(packet) == TRANSFER_END && transfer_amount_of(packet) == 0)
        transfer->has_started = true;
    else
        transfer_start(transfer);
}

/* False if the far end has run out of time. */
static bool exchange(struct transfer *transfer, struct stream *stream)
{
    LOCK_SCOPE(&transfer->lock);
    struct buffer *outbox = &transfer->outbox;
    bool sends = outbox->size && stream->outgoing.size < CHUNK_SIZE;
    if (sends) {
        buffer_append(&stream->outgoing, outbox->data, outbox->size);
        buffer_resize(outbox, 0);
        pthread_cond_signal(&transfer->changed);
    }
    /* Only the time for which the work waits on the far end counts. */
    if (sends || (transfer->has_started && !transfer->is_waiting))
        transfer->deadline = clock_now() + transfer->patience;
    return !loop_due(transfer->loop, transfer->deadline);
}

bool transfer_advance(struct transfer *transfer, struct stream *stream)
{
    bool is_far = transfer->plan.far_work_dir;
    bool has_ended = transfer->has_started && task_has_ended(&transfer->task);
    if (is_far && !has_ended && !transfer->stop) {
        if (!exchange(transfer, stream))
            transfer_stop(transfer, STOPPED_BY_STALL);
        stream_flush(stream);
        if (!stream_is_open(stream))
            transfer_stop(transfer, STOPPED_BY_LOSS);
    }
    if (!transfer->has_started && transfer->stop)
        explain_stop(transfer);
    else if (!has_ended)
        return false;
    if (transfer->stop == STOPPED_BY_NONSENSE)
        stream_close(stream);
    else if (is_far && transfer->error)
        stream_send(stream, transfer_packet(transfer->number, TRANSFER_CLOSE, NULL, 0));
    return true;
}

/* With the lock held. */
static void await_change(struct transfer *transfer)
{
    transfer->is_waiting = true;
    pthread_cond_wait(&transfer->changed, &transfer->lock);
    transfer->is_waiting = false;
}

bool transfer_send(struct transfer *transfer, enum transfer_message message, const void *payload,
                   size_t size)
{
    const char *far_dir = transfer->plan.far_work_dir;
    if (!far_dir)
        return !transfer->stop;
    LOCK_SCOPE(&transfer->lock);
    struct buffer *outbox = &transfer->outbox;
    while (!transfer->stop && (outbox->size + CHUNK_SIZE > TRANSFER_BATCH ||
                               transfer->uncredited >= (int64_t)TRANSFER_WINDOW))
        await_change(transfer);
    if (transfer->stop)
        return false;
    if (!outbox->size)
        loop_ring(transfer->loop);
    if (!transfer->has_opened)
        packet_write(
            outbox, transfer_packet(transfer->number, TRANSFER_OPEN, far_dir, strlen(far_dir) + 1));
    transfer->has_opened = true;
    packet_write(outbox, transfer_packet(transfer->number, message, payload, size));
    transfer->uncredited += (int64_t)(PACKET_HEADER_SIZE + size);
    /* A file with a piece missing must not be finished. */
    if (outbox->failed)
        transfer->stop = STOPPED_BY_LOSS;
    return !transfer->stop;
}

bool transfer_send_path(struct transfer *transfer, enum transfer_message message, const char *path)
{
    return transfer_send(transfer, message, path, path ? strlen(path) + 1 : 0);
}

bool transfer_send_entry(struct transfer *transfer, enum transfer_message message,
                         const struct file_entry *entry)
{
    AUTO_BUFFER bytes = BUFFER(CHUNK_SIZE);
    entry_write(&bytes, entry);
    return transfer_send(transfer, message, bytes.data, bytes.size);
}

int transfer_send_content(struct transfer *transfer, int fd, uint64_t size, struct draft *copy)
{
    char chunk[CHUNK_SIZE];
    int failure = 0;
    for (size_t piece; size && !failure; size -= piece) {
        piece = size < sizeof chunk ? size : sizeof chunk;
        failure = entry_read_content(fd, chunk, &piece);
        if (!failure && !transfer_send(transfer, TRANSFER_DATA, chunk, piece))
            return ECANCELED;
        if (copy && !failure) {
            draft_write(copy, chunk, piece);
            failure = copy->failure;
        }
        transfer->done += piece;
    }
    AUTO_BUFFER end = BUFFER(NUMBER_SIZE);
    packet_add_number(&end, (uint32_t)failure);
    return transfer_send(transfer, TRANSFER_END, end.data, end.size) ? failure : ECANCELED;
}

/* The payload lasts until the next call. */
static bool receive(struct transfer *transfer, struct packet *packet)
{
    LOCK_SCOPE(&transfer->lock);
    while (packet_read(&transfer->taken, &transfer->read, packet) != PACKET_WHOLE) {
        if (transfer->stop)
            return false;
        struct buffer used = transfer->taken;
        buffer_resize(&used, 0);
        transfer->taken = transfer->inbox;
        transfer->inbox = used;
        transfer->read = 0;
        if (!transfer->taken.size)
            await_change(transfer);
    }
    if (transfer->stop)
        return false;
    transfer_consume(&transfer->consumed, packet, &transfer->outbox);
    if (!transfer->consumed)
        loop_ring(transfer->loop);
    return true;
}

static bool require(struct transfer *transfer, bool follows_the_rules)
{
    if (!follows_the_rules)
        transfer_stop(transfer, STOPPED_BY_NONSENSE);
    return follows_the_rules;
}

bool transfer_receive_entry(struct transfer *transfer, struct file_entry *entry)
{
    struct packet packet;
    if (!receive(transfer, &packet) ||
        !require(transfer, transfer_message_of(&packet) == TRANSFER_ENTRIES &&
                               entry_parse(packet.payload, packet.size, &(size_t){0}, entry)))
        return false;
    entry->path = entry->target = "";
    return true;
}

/* Returns an errno. */
static int receive_content(struct transfer *transfer, uint64_t left, struct draft *draft)
{
    for (struct packet packet; receive(transfer, &packet);) {
        int64_t failure = transfer_amount_of(&packet);
        enum transfer_message message = transfer_message_of(&packet);
        if (message == TRANSFER_END && (failure > 0 ? failure <= INT_MAX : !failure && !left))
            return (int)failure;
        if (!require(transfer, message == TRANSFER_DATA && packet.size && packet.size <= left))
            break;
        draft_write(draft, packet.payload, packet.size);
        left -= packet.size;
        transfer->done += packet.size;
    }
    return ECANCELED;
}

void transfer_receive_content(struct transfer *transfer, const struct file_entry *file,
                              struct draft *draft)
{
    int failure = receive_content(transfer, file->size, draft);
    if (!draft->failure)
        draft->failure = failure;
    draft_set_time(draft, file->modified);
}

bool transfer_receive_entries(struct transfer *transfer,
                              bool (*take)(void *data, const struct file_entry *entry), void *data)
{
    for (struct packet packet; receive(transfer, &packet);) {
        if (transfer_message_of(&packet) == TRANSFER_END)
            return require(transfer, transfer_amount_of(&packet) == 0);
        if (!require(transfer, transfer_message_of(&packet) == TRANSFER_ENTRIES && packet.size))
            return false;
        struct file_entry entry;
        for (size_t at = 0; at < packet.size;)
            if (!require(transfer, entry_parse(packet.payload, packet.size, &at, &entry)) ||
                !take(data, &entry))
                return false;
    }
    return false;
}
