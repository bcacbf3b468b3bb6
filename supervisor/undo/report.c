#include "supervisor/undo/report.h"

#include "support/clock.h"
#include "support/files.h"

#include <string.h>

static uint32_t counts[FACT_KINDS];
static struct buffer facts = {.ceiling = PACKET_MAX_SIZE};
static int64_t spoke_at;

/* A failure is no reason to stop: an undo is finished even if nobody listens any more. */
static void say(enum undo_message message, const struct buffer *payload)
{
    AUTO_BUFFER bytes = BUFFER(2 * PACKET_MAX_SIZE);
    packet_write(&bytes, (struct packet){PACKET_UNDO, FILES_CHANNEL, message,
                                         (uint32_t)payload->size, payload->data});
    file_write_all(STDOUT_FILENO, bytes.data, bytes.size);
    spoke_at = clock_now();
}

void report_begin(void)
{
    memset(counts, 0, sizeof counts);
    buffer_free(&facts);
    spoke_at = clock_now();
}

bool report_is_full(enum undo_fact kind)
{
    return counts[kind] >= MAX_FACTS_OF_A_KIND;
}

void report_add(enum undo_fact kind, int failure, const char *path)
{
    if (!report_is_full(kind)) {
        packet_add_number(&facts, kind);
        packet_add_number(&facts, (uint32_t)failure);
        packet_add_text(&facts, path);
    }
    counts[kind]++;
}

void report_count(enum undo_fact kind, size_t count)
{
    counts[kind] = (uint32_t)count;
}

void report_working(void)
{
    if (spoke_at && clock_now() - spoke_at > SECOND)
        say(UNDO_WORKING, &BUFFER(0));
}

void report_send(void)
{
    AUTO_BUFFER payload = BUFFER(PACKET_MAX_SIZE);
    for (size_t kind = 0; kind < FACT_KINDS; kind++)
        packet_add_number(&payload, counts[kind]);
    buffer_append(&payload, facts.data, facts.size);
    say(UNDO_REPORT, &payload);
}
