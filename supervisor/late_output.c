#include "supervisor/late_output.h"

#include "supervisor/stream.h"
#include "support/tail.h"

static struct tail unsent = {.bytes = {.ceiling = LATE_OUTPUT_SIZE}};
static long credit = WINDOW;

static void send_unsent(void)
{
    if (credit <= 0 || !unsent.bytes.size)
        return;
    int32_t dropped = unsent.dropped > INT32_MAX ? INT32_MAX : (int32_t)unsent.dropped;
    stream_report((struct packet){REPORT_LATE_OUTPUT, LATE_OUTPUT_CHANNEL, dropped,
                                  (uint32_t)unsent.bytes.size, unsent.bytes.data});
    credit -= (long)unsent.bytes.size;
    tail_clear(&unsent);
}

void late_output_write(const char *data, size_t size)
{
    tail_add(&unsent, data, size);
    send_unsent();
}

void late_output_add_credit(long amount)
{
    credit += amount;
    send_unsent();
}
