#include "servers/mcp/progress.h"

#include "support/escape.h"
#include "support/text.h"

#define TAIL_SIZE 512
#define BUSY_INTERVAL (200 * MILLISECOND)
/* Many clients give up on a call that stays silent. */
#define QUIET_INTERVAL (2 * SECOND)

struct progress progress_begin(void)
{
    int64_t now = clock_now();
    return (struct progress){now, now, BUFFER(TAIL_SIZE)};
}

void progress_note(struct progress *progress, const char *text, size_t size)
{
    buffer_keep_tail(&progress->tail, text, size);
    progress->has_news = true;
}

void progress_free(struct progress *progress)
{
    buffer_free(&progress->tail);
}

/* The last line that shows anything, without colours and cursor movements. */
static json_t *latest_line(const struct buffer *tail)
{
    char line[TAIL_SIZE];
    size_t size = 0;
    bool ended = true;
    struct escape escape = {0};
    for (const char *at = buffer_text(tail), *end = at + tail->size; at < end;) {
        if (escape_claims(&escape, *at)) {
            at += escape_read(&escape, at, (size_t)(end - at)).size;
            continue;
        }
        if (*at == '\n' || *at == '\r') {
            ended = true;
        } else if ((unsigned char)*at >= ' ' &&
                   !(ended && (*at == ' ' || text_is_continuation(*at)))) {
            size = ended ? 0 : size;
            line[size++] = *at;
            ended = false;
        }
        at++;
    }
    return size ? json_from_bytes(line, size) : NULL;
}

int64_t progress_report(struct progress *progress, const struct request *request)
{
    if (!request->progress_token)
        return NEVER;
    int64_t now = clock_now();
    int64_t due = progress->sent_at + (progress->has_news ? BUSY_INTERVAL : QUIET_INTERVAL);
    if (now < due)
        return due;
    progress->sent_at = now;
    /* A client that is behind has no use for more. */
    if (!request->client->transport->is_behind(request->client)) {
        int64_t tenths = (now - progress->began_at) / (SECOND / 10);
        AUTO_FREE char *seconds = text_format("%ld.%d", (long)(tenths / 10), (int)(tenths % 10));
        request_notify(request, "notifications/progress",
                       json_pack("{sO so so*}", "progressToken", request->progress_token,
                                 "progress", seconds ? json_literal(seconds) : NULL, "message",
                                 latest_line(&progress->tail)));
        progress->has_news = false;
    }
    return now + (progress->has_news ? BUSY_INTERVAL : QUIET_INTERVAL);
}
