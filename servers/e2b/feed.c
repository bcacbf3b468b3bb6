#include "servers/e2b/feed.h"

#include "support/bell.h"
#include "support/lock.h"
#include "support/waiting.h"

#include <string.h>
#include <sys/param.h>

#define MAX_BEHIND MIB
#define PIECE_SIZE (64 * KIB)
#define PULSE_INTERVAL (15 * SECOND)
#define MOMENT (100 * MILLISECOND)

struct feed {
    struct exchange *exchange;
    struct buffer pulse;
    int news_bell, room_bell;

    pthread_mutex_t lock;
    struct buffer text;
    /* How much of the text has gone. */
    size_t sent;
    enum {
        FEED_OPEN,
        FEED_WHOLE,
        FEED_BROKEN,
    } state;
};

struct feed *feed_new(struct exchange *exchange, const struct buffer *pulse)
{
    struct feed *feed = malloc(sizeof *feed);
    if (!feed)
        return NULL;
    *feed = (struct feed){.exchange = exchange,
                          .pulse = BUFFER(KIB),
                          .news_bell = bell_new(),
                          .room_bell = bell_new(),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .text = BUFFER(GIB)};
    if (feed->news_bell >= 0 && feed->room_bell >= 0 &&
        buffer_append(&feed->pulse, pulse->data, pulse->size))
        return feed;
    feed_free(feed);
    return NULL;
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;
    buffer_free(&feed->pulse);
    buffer_free(&feed->text);
    close_descriptor(&feed->news_bell);
    close_descriptor(&feed->room_bell);
    pthread_mutex_destroy(&feed->lock);
    free(feed);
}

/* As libmicrohttpd wants it; 0 while there is nothing. */
static ssize_t take(struct feed *feed, char *out, size_t room)
{
    LOCK_SCOPE(&feed->lock);
    size_t size = MIN(room, feed->text.size - feed->sent);
    if (!size && feed->state != FEED_OPEN)
        return feed->state == FEED_WHOLE ? MHD_CONTENT_READER_END_OF_STREAM
                                         : MHD_CONTENT_READER_END_WITH_ERROR;
    memcpy(out, buffer_text(&feed->text) + feed->sent, size);
    feed->sent += size;
    if (size && feed->sent == feed->text.size) {
        buffer_free(&feed->text);
        feed->sent = 0;
        bell_ring(feed->room_bell);
    }
    return (ssize_t)size;
}

static ssize_t read_feed(void *data, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct feed *feed = data;
    int64_t deadline = clock_now() + PULSE_INTERVAL;
    ssize_t size;
    while (!(size = take(feed, out, room))) {
        if (!exchange_wait(feed->exchange, feed->news_bell, deadline))
            return MHD_CONTENT_READER_END_WITH_ERROR;
        if (clock_now() >= deadline)
            feed_write(feed, &feed->pulse);
    }
    return size;
}

bool feed_respond(struct feed *feed, const char *type)
{
    static const struct header headers[] = {{"X-Accel-Buffering", "no"}, {0}};
    return exchange_respond(feed->exchange, MHD_HTTP_OK, type,
                            microhttpd.create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_SIZE,
                                                                     read_feed, feed, NULL),
                            headers);
}

void feed_abandon(struct feed *feed)
{
    feed_end(feed, false);
    bell_ring(feed->room_bell);
}

void feed_write(struct feed *feed, const struct buffer *piece)
{
    LOCK_SCOPE(&feed->lock);
    if (feed->state == FEED_OPEN &&
        (piece->failed || !buffer_append(&feed->text, piece->data, piece->size)))
        feed->state = FEED_BROKEN;
    bell_ring(feed->news_bell);
}

static bool has_room(struct feed *feed)
{
    LOCK_SCOPE(&feed->lock);
    return feed->state != FEED_OPEN || feed->text.size < MAX_BEHIND;
}

bool feed_await_room(struct feed *feed)
{
    if (has_room(feed))
        return true;
    poll_until(&(struct pollfd){feed->room_bell, POLLIN}, 1, clock_now() + MOMENT);
    bell_clear(feed->room_bell);
    return has_room(feed);
}

void feed_end(struct feed *feed, bool is_whole)
{
    LOCK_SCOPE(&feed->lock);
    if (feed->state == FEED_OPEN)
        feed->state = is_whole ? FEED_WHOLE : FEED_BROKEN;
    bell_ring(feed->news_bell);
}
