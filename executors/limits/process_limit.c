/* Linux counts an isolated fork's processes as its source's too, and each starts with the limit of
 * the one that it was copied from. So that no fork can starve its source, the limit of each place
 * is kept at --pids-limit for itself and as much again for each such fork below it. */
#include "executors/limits/process_limit.h"

#include "executors/limits/process_list.h"
#include "support/lock.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void set_limit(void *data, int pid)
{
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_NPROC, NULL, &limit) < 0)
        return;
    limit.rlim_cur = MIN(*(const rlim_t *)data, limit.rlim_max);
    prlimit(pid, RLIMIT_NPROC, &limit, NULL);
}

static void apply(const struct host_supervisor *place, size_t each)
{
    AUTO_CLOSE int processes = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    rlim_t limit = each * (1 + place->isolated_forks);
    processes_visit_family(processes, place->enclosed, set_limit, &limit);
}

/* A sandbox in which it would not hold has left the caller's as it was. */
static bool is_limited(const struct host_supervisor *place, size_t each)
{
    while (place->parent)
        place = place->parent;
    struct rlimit theirs, ours;
    return each && geteuid() && place->enclosed &&
           prlimit(place->enclosed, RLIMIT_NPROC, NULL, &theirs) == 0 &&
           getrlimit(RLIMIT_NPROC, &ours) == 0 &&
           (place->isolated_forks || theirs.rlim_cur != ours.rlim_cur);
}

void process_limit_count_fork(struct host_supervisor *fork, size_t each, int change)
{
    LOCK_SCOPE(&lock);
    if (!is_limited(fork, each))
        return;
    for (struct host_supervisor *above = fork->parent; above; above = above->parent) {
        above->isolated_forks += (size_t)change;
        apply(above, each);
    }
}

void process_limit_renew(const struct host_supervisor *fork, size_t each)
{
    LOCK_SCOPE(&lock);
    if (is_limited(fork, each))
        apply(fork, each);
}
