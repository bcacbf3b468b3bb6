#include "servers/http/remote/feed.h"

#include "servers/http/spool.h"
#include "support/clock.h"
#include "support/files.h"
#include "support/json.h"
#include "support/lock.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/sendfile.h>

/* So that an ordinary block does not depend on what others are downloading. */
#define UNCOUNTED_SIZE MIB
#define MAX_BODY_IN_MEMORY (64 * KIB)
#define READ_SIZE (128 * KIB)
/* A client takes a longer silence for a lost connection. */
#define MAX_SILENCE_SECONDS 5

/* Its bytes are those of `log`, `last` and `last_body`, in that order. The last frame needs no
 * disk unless it is large, so it can always tell of a full one. */
struct remote_feed {
    atomic_size_t references;
    struct owner *owner;
    size_t held;

    pthread_mutex_t lock;
    pthread_cond_t grown;
    int log, last_body;
    size_t log_size, last_body_size;
    struct buffer last;
    bool has_ended;
};

struct remote_feed *remote_feed_new(struct owner *owner)
{
    struct remote_feed *feed = malloc(sizeof *feed);
    if (feed)
        *feed = (struct remote_feed){.references = 1,
                                     .owner = owner,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .grown = PTHREAD_COND_INITIALIZER,
                                     .log = -1,
                                     .last_body = -1,
                                     .last = BUFFER(GIB)};
    return feed;
}

struct remote_feed *remote_feed_ref(struct remote_feed *feed)
{
    feed->references++;
    return feed;
}

void remote_feed_unref(struct remote_feed *feed)
{
    if (!feed || --feed->references)
        return;
    owner_give(feed->owner, LIMIT_DOWNLOAD_SIZE, feed->held);
    close_descriptor(&feed->log);
    close_descriptor(&feed->last_body);
    buffer_free(&feed->last);
    pthread_cond_destroy(&feed->grown);
    pthread_mutex_destroy(&feed->lock);
    free(feed);
}

/* ---- Writing ---- */

cellkeep_status remote_feed_make_room(struct remote_feed *feed, size_t size, cellkeep_error **error)
{
    size_t wanted = feed->log_size + size;
    size_t most = feed->owner->quotas[LIMIT_DOWNLOAD_SIZE].limit;
    if (wanted <= MIN(UNCOUNTED_SIZE, most) || wanted <= feed->held)
        return CELLKEEP_OK;
    if (wanted > most)
        return fail(error, CELLKEEP_INVALID,
                    "that is over %zu bytes (the server's --max-download-size)", most);
    struct refusal refusal;
    if (!owner_take(feed->owner, LIMIT_DOWNLOAD_SIZE, wanted - feed->held, &refusal))
        return fail(error, CELLKEEP_BUSY, "%s", refusal.message);
    feed->held = wanted;
    return CELLKEEP_OK;
}

static bool write_header(struct buffer *out, json_t *header, size_t size)
{
    return json_object_set_new(header, "size", json_integer((json_int_t)size)) == 0 &&
           json_write(out, header, JSON_COMPACT) && buffer_add(out, "\n");
}

static bool write_piece(int fd, const struct piece *piece)
{
    if (piece->data)
        return file_write_all(fd, piece->data, piece->size);
    for (off_t done = 0; (size_t)done < piece->size;)
        if (sendfile(fd, piece->fd, &done, piece->size - (size_t)done) <= 0)
            return false;
    return true;
}

cellkeep_status remote_feed_add(struct remote_feed *feed, json_t *header,
                                const struct piece *pieces, size_t count, cellkeep_error **error)
{
    json_auto_t *own = header;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    AUTO_BUFFER line = BUFFER(GIB);
    if (!write_header(&line, own, size))
        return fail_memory(error);
    TRY(remote_feed_make_room(feed, line.size + size, error));
    if (feed->log < 0)
        feed->log = spool_new();
    bool is_written = feed->log >= 0 && lseek(feed->log, (off_t)feed->log_size, SEEK_SET) >= 0 &&
                      file_write_all(feed->log, line.data, line.size);
    for (size_t i = 0; is_written && i < count; i++)
        is_written = write_piece(feed->log, &pieces[i]);
    if (!is_written)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "the server cannot hold the output");
    LOCK_SCOPE(&feed->lock);
    feed->log_size += line.size + size;
    pthread_cond_broadcast(&feed->grown);
    return CELLKEEP_OK;
}

/* -1 for a body that is to stay in memory. */
static int file_with(const struct piece *body)
{
    if (!body->data)
        return fcntl(body->fd, F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int fd = body->size > MAX_BODY_IN_MEMORY ? spool_new() : -1;
    return fd >= 0 && write_piece(fd, body) ? take_descriptor(&fd) : -1;
}

void remote_feed_end(struct remote_feed *feed, json_t *header, struct piece body)
{
    json_auto_t *own = header;
    int file = file_with(&body);
    LOCK_SCOPE(&feed->lock);
    write_header(&feed->last, own, body.size);
    if (file < 0 && body.data)
        buffer_append(&feed->last, body.data, body.size);
    feed->last_body = file;
    feed->last_body_size = file < 0 ? 0 : body.size;
    feed->has_ended = true;
    pthread_cond_broadcast(&feed->grown);
}

void remote_feed_end_with_error(struct remote_feed *feed, json_t *header,
                                const cellkeep_error *error)
{
    const char *message = cellkeep_error_message(error);
    json_t *own = json_pack("{ss si}", "type", "error", "status", cellkeep_error_status(error));
    json_object_update_missing_new(own, header);
    remote_feed_end(feed, own, (struct piece){message, strlen(message)});
}

void remote_feed_end_with_word(struct remote_feed *feed, const char *type)
{
    remote_feed_end(feed, json_pack("{ss}", "type", type), (struct piece){""});
}

bool remote_feed_has_ended(struct remote_feed *feed)
{
    LOCK_SCOPE(&feed->lock);
    return feed->has_ended;
}

/* ---- Reading ---- */

struct reader {
    struct remote_feed *feed;
    size_t offset;
    /* How long it may wait for more. At first it does not, so that the headers go out. */
    int64_t patience, usual_patience;
};

/* False if there is still nothing past the reader's offset. Else tells how the bytes are laid out:
 * those that are there never change. */
static bool await_more(struct reader *reader, size_t *log_size)
{
    struct remote_feed *feed = reader->feed;
    int64_t deadline = clock_now() + reader->patience;
    reader->patience = reader->usual_patience;
    const struct timespec until = {deadline / SECOND, deadline % SECOND};
    LOCK_SCOPE(&feed->lock);
    while (!feed->has_ended && reader->offset >= feed->log_size)
        if (pthread_cond_clockwait(&feed->grown, &feed->lock, CLOCK_MONOTONIC, &until))
            return false;
    *log_size = feed->log_size;
    return true;
}

static ssize_t read_part(int fd, char *out, size_t size, size_t offset)
{
    ssize_t got = pread(fd, out, size, (off_t)offset);
    return got > 0 ? got : MHD_CONTENT_READER_END_WITH_ERROR;
}

static ssize_t read_at(const struct remote_feed *feed, size_t log_size, size_t offset, char *out,
                       size_t room)
{
    if (offset < log_size)
        return read_part(feed->log, out, MIN(room, log_size - offset), offset);
    offset -= log_size;
    if (offset < feed->last.size) {
        size_t size = MIN(room, feed->last.size - offset);
        memcpy(out, feed->last.data + offset, size);
        return (ssize_t)size;
    }
    offset -= feed->last.size;
    if (offset < feed->last_body_size)
        return read_part(feed->last_body, out, MIN(room, feed->last_body_size - offset), offset);
    return MHD_CONTENT_READER_END_OF_STREAM;
}

static ssize_t read_stream(void *data, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct reader *reader = data;
    size_t log_size;
    if (!await_more(reader, &log_size)) {
        /* It comes between two frames, and no offset counts it. */
        *out = '\n';
        return 1;
    }
    ssize_t size = read_at(reader->feed, log_size, reader->offset, out, room);
    reader->offset += size > 0 ? (size_t)size : 0;
    return size;
}

bool remote_feed_respond(struct remote_feed *feed, struct exchange *exchange, size_t offset,
                         const struct header *headers)
{
    /* This server would give up on a silent connection too. */
    double silence = MIN(exchange->server->settings->connection_timeout / 3, MAX_SILENCE_SECONDS);
    struct reader *reader = malloc(sizeof *reader);
    if (!reader)
        return false;
    *reader = (struct reader){feed, offset, .usual_patience = (int64_t)(silence * SECOND)};
    struct MHD_Response *response = microhttpd.create_response_from_callback(
        MHD_SIZE_UNKNOWN, READ_SIZE, read_stream, reader, free);
    if (!response)
        free(reader);
    return exchange_respond(exchange, MHD_HTTP_OK, FRAMES_TYPE, response, headers);
}
