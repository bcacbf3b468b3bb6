#include "executors/limits/watcher.h"

#include "support/bell.h"
#include "support/thread.h"
#include "support/waiting.h"

#include <sys/param.h>

/* In bytes a millisecond: about what a few cores can fill. */
#define FASTEST_GROWTH (8 * (int64_t)MIB)
#define SHORTEST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE SECOND

struct watcher *watcher_new(void)
{
    struct watcher *watcher = malloc(sizeof *watcher);
    if (watcher)
        *watcher = (struct watcher){.supervisor = -1,
                                    .processes = -1,
                                    .room_file = -1,
                                    .threads = {{.bell = -1}, {.bell = -1}},
                                    .first_size = -1};
    return watcher;
}

bool watcher_start(struct watcher *watcher)
{
    static void *(*const runs[])(void *) = {[MEMORY] = memory_watch_run, [DISK] = disk_watch_run};
    watcher->is_stopping = false;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if ((watcher->threads[resource].bell = bell_new()) < 0)
            return false;
    watcher->account.bell = watcher->threads[MEMORY].bell;
    account_join(&watcher->account);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct watch_thread *each = &watcher->threads[resource];
        each->is_ready = false;
        if (account_limit(&watcher->account, resource) &&
            !(each->is_running = thread_start(&each->thread, runs[resource], watcher)))
            return false;
    }
    return true;
}

bool watcher_is_ready(const struct watcher *watcher)
{
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (watcher->threads[resource].is_running && !watcher->threads[resource].is_ready)
            return false;
    return true;
}

void watcher_ring(struct watcher *watcher)
{
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (watcher->threads[resource].is_running)
            bell_ring(watcher->threads[resource].bell);
}

void watcher_stop(struct watcher *watcher)
{
    watcher->is_stopping = true;
    watcher_ring(watcher);
    account_leave(&watcher->account);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct watch_thread *each = &watcher->threads[resource];
        if (each->is_running)
            pthread_join(each->thread, NULL);
        each->is_running = false;
        close_descriptor(&each->bell);
    }
    account_free(&watcher->account);
    close_descriptor(&watcher->supervisor);
    close_descriptor(&watcher->processes);
    close_descriptor(&watcher->room_file);
    json_decref(TAKE(watcher->lasting_folders));
    json_decref(TAKE(watcher->folders));
    free(TAKE(watcher->private_folder));
}

void watcher_free(struct watcher *watcher)
{
    if (watcher)
        watcher_stop(watcher);
    free(watcher);
}

struct process_list watcher_list_processes(const struct watcher *watcher)
{
    return watcher->has_isolated_forks ? process_list_read_family(watcher->processes)
                                       : process_list_read(watcher->processes);
}

bool watcher_sleep(struct watcher *watcher, enum resource resource, int64_t pause)
{
    struct pollfd bell = {watcher->threads[resource].bell, POLLIN};
    poll_until(&bell, 1, clock_now() + pause);
    if (bell.revents)
        bell_clear(bell.fd);
    return !watcher->is_stopping;
}

int64_t watcher_time_to_fill(int64_t room)
{
    return MAX(MIN(room / FASTEST_GROWTH, LONGEST_PAUSE / MILLISECOND) * MILLISECOND,
               SHORTEST_PAUSE);
}

void watcher_kill(struct watcher *watcher, enum resource resource, enum scope scope,
                  const struct process_list *list)
{
    const struct process *victim = process_list_heaviest(list);
    if (!victim)
        return;
    /* First, since whoever sees the death asks for its cause. */
    watcher->threads[resource].scope = scope;
    watcher->threads[resource].kills++;
    process_kill(list, victim);
}
