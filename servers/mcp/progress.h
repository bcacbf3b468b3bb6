/* Progress notifications: the seconds that a call has taken, and its latest line of output. */
#pragma once

#include "servers/mcp/request.h"
#include "support/loop.h"

struct progress {
    int64_t began_at;
    int64_t sent_at;
    struct buffer tail;
    bool has_news;
};

struct progress progress_begin(void);
/* Takes output as it was printed. */
void progress_note(struct progress *progress, const char *text, size_t size);
/* Sends a notification if one is due, and returns when the next will be. */
int64_t progress_report(struct progress *progress, const struct request *request);
void progress_free(struct progress *progress);
