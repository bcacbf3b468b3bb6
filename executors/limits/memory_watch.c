/* The watcher's thread for memory. It looks the more often the less is left, and kills as Linux
 * would in a control group. */
#include "executors/limits/control_group.h"
#include "executors/limits/memory_use.h"
#include "executors/limits/watcher.h"
#include "executors/link/host_supervisor.h"
#include "executors/link/supervisor_program.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/wait.h>

/* After a process has done something, it is expected to do more for this long. */
#define LIVELY_FOR SECOND
/* As oom_score_adj has it. */
#define HIGHEST_SCORE 1000
#define OFFERS_PAUSE (100 * MILLISECOND)

struct memory_watch {
    struct watcher *watcher;
    char *group;
    int64_t group_kills, told_room;
    int64_t activity, active_at, measured_at, took_offers_at;
    /* The processor time that the latest measuring took. */
    int64_t cost;
};

/* Killing frees no file, so files in memory get half, and leave code room to delete them. */
static void cap_files_in_memory(pid_t supervisor, int64_t limit)
{
    char pid[16], bytes[32];
    snprintf(pid, sizeof pid, "%d", (int)supervisor);
    snprintf(bytes, sizeof bytes, "%" PRId64, limit / 2);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int program = program_acquire(NULL);
    if (program < 0)
        return;
    pid_t child;
    char *argv[] = {"cellkeep-supervisor", "cap", pid, bytes, NULL};
    if (host_supervisor_spawn(&child, program, nothing, argv, (char *[]){NULL}) == 0)
        waitpid(child, NULL, 0);
    program_release();
}

static int64_t processor_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* The kernel offers past steps in this way, and a checkpoint that holds much, so that the block may
 * go on. */
static bool is_offered(const struct process_list *list, const struct process *process)
{
    AUTO_BUFFER score = BUFFER(MIB);
    return process_read(list, process, "oom_score_adj", &score) &&
           process_field(&score, "") == HIGHEST_SCORE;
}

/* Code can make offers too, so they put other kills off only once in a while. And a score that the
 * place's first process has too was inherited. */
static bool has_offers(const struct memory_watch *watch, const struct process_list *list)
{
    const struct process *first = process_list_find(list, 1);
    if (clock_now() < watch->took_offers_at + OFFERS_PAUSE || !first || is_offered(list, first))
        return false;
    for (size_t i = 0; i < list->count; i++)
        if (is_offered(list, &list->items[i]))
            return true;
    return false;
}

/* All of them, since they share their pages. */
static void take_offers(struct memory_watch *watch, const struct process_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (is_offered(list, &list->items[i]))
            process_kill(list, &list->items[i]);
    watch->took_offers_at = clock_now();
}

static void measure(struct memory_watch *watch, struct process_list *list)
{
    struct watcher *watcher = watch->watcher;
    int64_t began = processor_time();
    int64_t used = memory_use_measure(list) + watcher->folder_in_memory;
    account_set_memory(&watcher->account, used, watcher->account.owner && has_offers(watch, list));
    watch->cost = processor_time() - began;
    watch->measured_at = clock_now();
}

static void tell_kernel(struct memory_watch *watch, int64_t room)
{
    const struct watcher *watcher = watch->watcher;
    if (room == watch->told_room)
        return;
    /* Of one length, so that each replaces the one before. */
    char text[64];
    int size = snprintf(text, sizeof text, "%20" PRId64 " %20" PRId64 "\n", MAX(room, 0),
                        account_limit(&watcher->account, MEMORY));
    if (pwrite(watcher->room_file, text, (size_t)size, 0) == size)
        watch->told_room = room;
}

/* Pages that change hands during a measuring can be counted twice, so each kill has a new one. */
static void free_memory(struct memory_watch *watch)
{
    struct watcher *watcher = watch->watcher;
    while (!watcher->is_stopping && account_must_free_memory(&watcher->account)) {
        CLEANUP(process_list_free)
        struct process_list list = watcher_list_processes(watcher);
        measure(watch, &list);
        struct standing standing = account_standing(&watcher->account, MEMORY);
        if (!account_must_free_memory(&watcher->account) || !process_list_heaviest(&list))
            return;
        if (has_offers(watch, &list)) {
            take_offers(watch, &list);
            continue;
        }
        /* Beforehand, or the restore that follows would find no room for its next checkpoint. */
        tell_kernel(watch, standing.room + process_list_heaviest(&list)->weight);
        watcher_kill(watcher, MEMORY, standing.scope, &list);
    }
}

static void count_kills_by_linux(struct memory_watch *watch)
{
    int64_t kills = control_group_kills(watch->group);
    watch->watcher->threads[MEMORY].kills += (unsigned)MAX(kills - watch->group_kills, 0);
    watch->group_kills = kills;
}

/* Returns how long to sleep. */
static int64_t look(struct memory_watch *watch)
{
    struct watcher *watcher = watch->watcher;
    CLEANUP(process_list_free) struct process_list list = watcher_list_processes(watcher);
    int64_t activity = process_list_activity(&list), now = clock_now();
    if (activity != watch->activity)
        watch->active_at = now;
    watch->activity = activity;
    int64_t pause = watcher_time_to_fill(account_standing(&watcher->account, MEMORY).room);
    if (watch->active_at > watch->measured_at &&
        now >= watch->measured_at + MAX(pause, 2 * watch->cost))
        measure(watch, &list);
    free_memory(watch);
    count_kills_by_linux(watch);
    struct standing standing = account_standing(&watcher->account, MEMORY);
    tell_kernel(watch, standing.room);
    bool is_lively = watcher->blocks || now < watch->active_at + LIVELY_FOR;
    return is_lively ? MIN(watcher_time_to_fill(standing.room), IDLE_PAUSE) : IDLE_PAUSE;
}

void *memory_watch_run(void *data)
{
    struct watcher *watcher = data;
    struct memory_watch watch = {.watcher = watcher};
    int64_t limit = account_limit(&watcher->account, MEMORY);
    if (watcher->is_sandbox) {
        cap_files_in_memory(watcher->pid, limit);
        /* With a margin, so that as a rule the watcher acts first. */
        watch.group = control_group_make(watcher->pid, limit + limit / 4);
    }
    int64_t pause = look(&watch);
    watcher->threads[MEMORY].is_ready = true;
    while (watcher_sleep(watcher, MEMORY, pause)) {
        if (atomic_exchange(&watcher->has_newcomers, false) && watch.group)
            control_group_gather(watch.group, watcher->pid);
        pause = look(&watch);
    }
    control_group_remove(watch.group);
    return NULL;
}
