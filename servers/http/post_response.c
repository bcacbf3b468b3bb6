/* The response to a POST. It is plain JSON unless there is progress to send, since clients put a
 * low limit on the size of an event. */
#include "servers/http/post.h"

#include "servers/http/spool.h"
#include "support/clock.h"
#include "support/files.h"
#include "support/lock.h"

#include <string.h>
#include <sys/param.h>

#define JSON_TYPE "application/json"
#define EVENTS_TYPE "text/event-stream"
/* Proxies give up on a response that stays silent. */
#define MAX_SILENCE_SECONDS 15
/* A larger answer waits for its reader in a file. */
#define MAX_ANSWER_IN_MEMORY (64 * KIB)
#define PIECE_SIZE (16 * KIB)

enum news {
    NEWS_NONE,
    NEWS_PROGRESS,
    NEWS_CALLS_ENDED,
    NEWS_CLIENT_GONE
};

bool post_has_open_calls(struct post *post)
{
    LOCK_SCOPE(&post->lock);
    return post->open_calls;
}

static enum news look(struct post *post)
{
    LOCK_SCOPE(&post->lock);
    if (!post->open_calls)
        return NEWS_CALLS_ENDED;
    return post->progress.size ? NEWS_PROGRESS : NEWS_NONE;
}

static enum news await_news(struct post *post)
{
    /* This server would give up on a silent connection too. */
    double timeout = post->exchange->server->settings->connection_timeout;
    int64_t deadline = clock_after(MIN(timeout / 3, MAX_SILENCE_SECONDS));
    enum news news;
    while ((news = look(post)) == NEWS_NONE && clock_now() < deadline)
        if (!exchange_wait(post->exchange, post->bell, deadline))
            return NEWS_CLIENT_GONE;
    return news;
}

/* A cancelled call is to get no answer, but a response that has begun as JSON must hold one. */
static void answer_for_lost_call(struct post *post, bool needs_json)
{
    bool is_stopped = post->exchange->owner->is_stopping;
    if (post->answer.size || !post->id || !(is_stopped || needs_json))
        return;
    struct request request = request_begin(&post->client, NULL, post->id);
    request_fail(&request, RPC_INTERNAL_ERROR, NULL, "%s",
                 is_stopped ? "the server stopped the session before the call had ended"
                            : "the call was cancelled");
}

/* Once the calls have ended, moves the answer to what is unsent. Returns its size. */
static size_t complete(struct post *post)
{
    exchange_release(post->exchange, LIMIT_REQUEST_SIZE);
    post->is_complete = true;
    struct buffer *answer = &post->answer;
    if (post->is_event_stream && answer->size) {
        buffer_splice(answer, 0, 0, "data: ", strlen("data: "));
        buffer_add(answer, "\n\n");
    }
    size_t size = answer->size;
    AUTO_CLOSE int fd = size > MAX_ANSWER_IN_MEMORY ? spool_new() : -1;
    buffer_free(&post->unsent);
    if (fd >= 0 && file_write_all(fd, answer->data, size) && lseek(fd, 0, SEEK_SET) == 0) {
        post->unsent_file = take_descriptor(&fd);
        buffer_free(answer);
    } else {
        post->unsent = *answer;
        *answer = BUFFER(0);
    }
    return size;
}

static void take_progress(struct post *post)
{
    buffer_free(&post->unsent);
    LOCK_SCOPE(&post->lock);
    post->unsent = post->progress;
    post->progress = BUFFER(post->progress.ceiling);
}

static ssize_t read_stream(void *data, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct post *post = data;
    enum news news = post->unsent.size || post->is_complete ? NEWS_NONE : await_news(post);
    if (news == NEWS_CLIENT_GONE)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (news == NEWS_PROGRESS) {
        take_progress(post);
    } else if (news == NEWS_CALLS_ENDED) {
        answer_for_lost_call(post, !post->is_event_stream);
        complete(post);
    }
    if (post->unsent.size) {
        size_t size = MIN(room, post->unsent.size);
        memcpy(out, post->unsent.data, size);
        buffer_drop_front(&post->unsent, size);
        return (ssize_t)size;
    }
    if (!post->is_complete) {
        /* Both JSON and a stream of events pass over an empty line. */
        *out = '\n';
        return 1;
    }
    ssize_t size = post->unsent_file < 0 ? 0 : read(post->unsent_file, out, room);
    if (size < 0)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return size ? size : MHD_CONTENT_READER_END_OF_STREAM;
}

static bool respond_with_stream(struct post *post)
{
    pthread_mutex_lock(&post->lock);
    post->is_event_stream = post->takes_progress = post->progress.size;
    pthread_mutex_unlock(&post->lock);
    static const struct header headers[] = {{"X-Accel-Buffering", "no"}, {0}};
    return exchange_respond(post->exchange, MHD_HTTP_OK,
                            post->is_event_stream ? EVENTS_TYPE : JSON_TYPE,
                            microhttpd.create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_SIZE,
                                                                     read_stream, post, NULL),
                            headers);
}

static unsigned status_of(const struct post *post)
{
    switch (post->error_code) {
    case RPC_METHOD_NOT_FOUND:
        /* After a handshake, 404 tells a client to begin again. */
        return post->is_stateless ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK;
    case RPC_INVALID_PARAMS:
        /* Without an id, it was the envelope that was wrong, not the call. */
        return post->id ? MHD_HTTP_OK : MHD_HTTP_BAD_REQUEST;
    case RPC_PARSE_ERROR:
    case RPC_INVALID_REQUEST:
    case RPC_HEADER_MISMATCH:
    case RPC_UNSUPPORTED_VERSION:
        return MHD_HTTP_BAD_REQUEST;
    default:
        return MHD_HTTP_OK;
    }
}

static bool respond_at_once(struct post *post)
{
    struct exchange *exchange = post->exchange;
    answer_for_lost_call(post, !post->takes_progress);
    size_t size = complete(post);
    if (!size && !post->id)
        return exchange_respond_text(exchange, MHD_HTTP_ACCEPTED, NULL, "", NULL);
    if (!size)
        return exchange_respond_text(exchange, MHD_HTTP_OK, EVENTS_TYPE, "", NULL);
    if (post->unsent_file >= 0)
        return exchange_respond(exchange, status_of(post), JSON_TYPE,
                                spool_response(&post->unsent_file, size), NULL);
    const struct header headers[] = {
        {SESSION_ID_HEADER, *post->new_session_id ? post->new_session_id : NULL}, {0}};
    return exchange_respond_text(exchange, status_of(post), JSON_TYPE, post->unsent.data, headers);
}

bool post_respond(struct post *post)
{
    enum news news = await_news(post);
    if (news == NEWS_CLIENT_GONE)
        return false;
    return news == NEWS_CALLS_ENDED ? respond_at_once(post) : respond_with_stream(post);
}
