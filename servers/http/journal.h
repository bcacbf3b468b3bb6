/* What the operator learns of calls and refusals: a line of JSON for each, and Prometheus figures.
 * Neither has code, output, a path or a token. Any thread may add to it. */
#pragma once

#include "servers/http/owners.h"
#include "servers/outbox.h"

#define DURATION_BUCKETS 8

struct journal {
    /* For stdout. If that is not read, lines are dropped, and no call waits. */
    struct outbox lines;
    pthread_mutex_t lock;
    /* Counts, by their labels. */
    json_t *calls, *refusals;
    size_t durations[DURATION_BUCKETS];
    double seconds;
    size_t lines_dropped;
};

struct logged_call {
    const char *owner;
    /* These two may be NULL. */
    const char *chat, *session;
    /* These two are labels, so each is one of a few fixed words. */
    const char *tool, *outcome;
    int64_t began_at;
};

/* `bell` is rung when there are lines to send. */
void journal_init(struct journal *journal, int bell);
void journal_free(struct journal *journal);
void journal_add_call(struct journal *journal, const struct logged_call *call);
/* `owner` may be NULL. */
void journal_add_refusal(struct journal *journal, const struct refusal *refusal, const char *owner,
                         const char *peer);
/* In Prometheus's text format. They name no owner, since any owner may read them. */
void journal_write_figures(struct journal *journal, struct owners *owners, struct buffer *out);
