/* cellkeep-guard OWNER_PID LIBCURL; see guard.h. Unlike the supervisor it is not static, since it
 * needs libcurl. It loads that only when it has work. */
#include "executors/places/container/docker/guard.h"
#include "support/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define PATIENCE (30 * SECOND)

/* A child of the owner may hold the socket open, so the owner's own death counts too. */
static void await_end(pid_t owner, struct guard_order *order)
{
    int death = getppid() == owner ? (int)syscall(SYS_pidfd_open, owner, 0) : -1;
    struct pollfd waits[] = {{STDIN_FILENO, POLLIN}, {death, POLLIN}};
    do
        poll(waits, COUNT(waits), -1);
    while (recv(STDIN_FILENO, order, sizeof *order, MSG_DONTWAIT) > 0);
}

int main(int argc, char **argv)
{
    static struct guard_order order;
    if (argc != 3)
        return 2;
#ifdef SYS_close_range
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
#endif
    prctl(PR_SET_NAME, argv[0]);
    signal(SIGPIPE, SIG_IGN);
    /* What ends the owner's whole group or service must leave it time for its work. */
    signal(SIGTERM, SIG_IGN);
    await_end((pid_t)strtol(argv[1], NULL, 10), &order);
    libcurl_choose_file(argv[2]);
    const struct libcurl *curl = libcurl_find();
    AUTO(dial) *dial = curl ? dial_new(curl, &order.endpoint) : NULL;
    for (int64_t give_up = clock_now() + PATIENCE; dial && clock_now() < give_up; sleep(3))
        if (removal_perform(&order.removal, dial, give_up - clock_now()))
            return 0;
    return 1;
}
