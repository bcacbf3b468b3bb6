#include "supervisor/lease.h"

#include "support/clock.h"

#include <poll.h>
#include <unistd.h>

static int64_t length, renewed_at;

void lease_set(int milliseconds)
{
    length = milliseconds * MILLISECOND;
    renewed_at = clock_now();
}

void lease_renew(void)
{
    if (length > 0)
        renewed_at = clock_now();
}

int lease_milliseconds_left(void)
{
    if (length <= 0)
        return -1;
    int64_t left = renewed_at + length - clock_now();
    if (left > 0)
        return (int)(left / MILLISECOND) + 1;
    /* It may be the supervisor that was frozen or starved, with requests waiting. */
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0;
}
