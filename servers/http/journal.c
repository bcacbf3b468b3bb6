#include "servers/http/journal.h"

#include "support/clock.h"
#include "support/files.h"
#include "support/json.h"
#include "support/lock.h"
#include "support/text.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#define MAX_UNREAD_LINES MIB

static const double bucket_seconds[DURATION_BUCKETS] = {0.005, 0.025, 0.1, 0.5,
                                                        2.5,   10,    60,  INFINITY};

void journal_init(struct journal *journal, int bell)
{
    *journal = (struct journal){
        .lock = PTHREAD_MUTEX_INITIALIZER, .calls = json_object(), .refusals = json_object()};
    outbox_init(&journal->lines, MAX_UNREAD_LINES, bell);
}

void journal_free(struct journal *journal)
{
    outbox_free(&journal->lines);
    json_decref(journal->calls);
    json_decref(journal->refusals);
    pthread_mutex_destroy(&journal->lock);
}

static json_t *time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&now.tv_sec, &(struct tm){0}));
    return json_sprintf("%s.%03dZ", text, (int)(now.tv_nsec / MILLISECOND));
}

/* With the lock held. */
static void add(struct journal *journal, const json_t *entry, json_t *counts, const char *labels)
{
    json_int_t count = json_integer_value(json_object_get(counts, labels));
    json_object_set_new(counts, labels, json_integer(count + 1));
    AUTO_BUFFER line = BUFFER(MAX_UNREAD_LINES);
    if (!json_write(&line, entry, JSON_COMPACT | JSON_ENSURE_ASCII) || !buffer_add(&line, "\n") ||
        !outbox_add(&journal->lines, &line))
        journal->lines_dropped++;
}

void journal_add_call(struct journal *journal, const struct logged_call *call)
{
    int64_t duration = clock_now() - call->began_at;
    json_auto_t *entry =
        json_pack("{so ss ss* ss* ss ss sI}", "time", time_now(), "owner", call->owner, "chat",
                  call->chat, "session", call->session, "tool", call->tool, "outcome",
                  call->outcome, "duration_ms", (json_int_t)(duration / MILLISECOND));
    char labels[128];
    snprintf(labels, sizeof labels, "tool=\"%s\",outcome=\"%s\"", call->tool, call->outcome);
    double seconds = (double)duration / SECOND;
    LOCK_SCOPE(&journal->lock);
    add(journal, entry, journal->calls, labels);
    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        journal->durations[i] += seconds <= bucket_seconds[i];
    journal->seconds += seconds;
}

void journal_add_refusal(struct journal *journal, const struct refusal *refusal, const char *owner,
                         const char *peer)
{
    json_auto_t *entry =
        json_pack("{so ss* ss ss si}", "time", time_now(), "owner", owner, "peer", peer, "refused",
                  refusal->reason, "status", (int)refusal->status);
    char labels[128];
    snprintf(labels, sizeof labels, "reason=\"%s\"", refusal->reason);
    LOCK_SCOPE(&journal->lock);
    add(journal, entry, journal->refusals, labels);
}

static void write_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_one(struct buffer *out, const char *name, const char *type, const char *help,
                      size_t value)
{
    write_heading(out, name, type, help);
    buffer_printf(out, "%s %zu\n", name, value);
}

static void write_counts(struct buffer *out, const char *name, const char *help, json_t *counts)
{
    write_heading(out, name, "counter", help);
    const char *labels;
    json_t *count;
    json_object_foreach(counts, labels, count)
        buffer_printf(out, "%s{%s} %lld\n", name, labels, json_integer_value(count));
}

static void write_durations(struct buffer *out, const struct journal *journal)
{
    const char *name = "cellkeep_call_duration_seconds";
    write_heading(out, name, "histogram", "From a call's arrival to its end.");
    for (size_t i = 0; i + 1 < DURATION_BUCKETS; i++)
        buffer_printf(out, "%s_bucket{le=\"%g\"} %zu\n", name, bucket_seconds[i],
                      journal->durations[i]);
    size_t count = journal->durations[DURATION_BUCKETS - 1];
    buffer_printf(out, "%s_bucket{le=\"+Inf\"} %zu\n", name, count);
    buffer_printf(out, "%s_sum %f\n%s_count %zu\n", name, journal->seconds, name, count);
}

static void write_quotas(struct buffer *out, const struct quota *totals)
{
    write_heading(out, "cellkeep_in_use", "gauge", "What all owners have open or under way.");
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        buffer_printf(out, "cellkeep_in_use{limit=\"%s\"} %zu\n", limit_name(limit),
                      (size_t)totals[limit].used);
    write_heading(out, "cellkeep_limit", "gauge", "The most that they may have.");
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        buffer_printf(out, "cellkeep_limit{limit=\"%s\"} %zu\n", limit_name(limit),
                      totals[limit].limit);
}

static size_t resident_bytes(void)
{
    AUTO_BUFFER pages = BUFFER(KIB);
    const char *second = file_read("/proc/self/statm", &pages) ? strchr(pages.data, ' ') : NULL;
    return second ? strtoul(second, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) : 0;
}

void journal_write_figures(struct journal *journal, struct owners *owners, struct buffer *out)
{
    write_quotas(out, owners->totals);
    write_one(out, "cellkeep_busy_sessions", "gauge", "Sessions with work running or waiting.",
              owners_count_busy_sessions(owners));
    write_one(out, "process_resident_memory_bytes", "gauge",
              "The server's memory, without its kernels'.", resident_bytes());
    LOCK_SCOPE(&journal->lock);
    write_counts(out, "cellkeep_calls_total", "Calls that have ended.", journal->calls);
    write_durations(out, journal);
    write_counts(out, "cellkeep_refusals_total", "Requests that were refused.", journal->refusals);
    write_one(out, "cellkeep_log_lines_dropped_total", "counter",
              "Lines that stdout had no room for.", journal->lines_dropped);
}
