#include "executors/places/container/docker/guard.h"

#include "executors/link/host_supervisor.h"
#include "executors/link/supervisor_program.h"
#include "support/spawn.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#define REMOVAL_PATIENCE (5 * SECOND)

static cellkeep_status start(struct guard *guard, cellkeep_error **error)
{
    AUTO_CLOSE int program = program_open("/cellkeep-guard", error);
    if (program < 0)
        return CELLKEEP_UNAVAILABLE;
    char path[32], owner[16];
    snprintf(path, sizeof path, "/proc/self/fd/%d", program);
    snprintf(owner, sizeof owner, "%d", (int)getpid());
    int ends[2] = {-1, -1};
    char *argv[] = {"cellkeep-guard", owner, (char *)libcurl_file(), NULL};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
        errno = spawn_program(
            &guard->pid, &(struct spawning){path, argv, NULL, ends[1], -1, .is_detached = true});
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    if (!guard->pid)
        return fail_errno(error, CELLKEEP_UNAVAILABLE,
                          "cannot start the process that would remove the container");
    guard->orders = take_descriptor(&ours);
    return CELLKEEP_OK;
}

cellkeep_status guard_tell(struct guard *guard, const struct endpoint *endpoint,
                           cellkeep_error **error)
{
    TRY(guard->pid ? CELLKEEP_OK : start(guard, error));
    struct guard_order order = {*endpoint, guard->removal};
    if (send(guard->orders, &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE,
                          "cannot reach the process that would remove the container");
    return CELLKEEP_OK;
}

void guard_finish(struct guard *guard, struct dial *dial, bool ends_by_itself)
{
    if (!guard->pid)
        return;
    if (removal_perform(&guard->removal, dial, REMOVAL_PATIENCE) || ends_by_itself)
        spawn_end(&guard->pid);
    shutdown(guard->orders, SHUT_RDWR);
    close(guard->orders);
    reap_later(guard->pid);
    guard->pid = 0;
}
