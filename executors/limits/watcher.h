/* Holds a sandbox or a container to its limits of memory and disk. It is a thread for each of the
 * two, in the caller's process, where code can neither see nor stop it. */
#pragma once

#include "executors/limits/account.h"
#include "executors/limits/process_list.h"
#include "support/clock.h"

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

/* How often a place is looked at when none of its processes does anything. */
#define IDLE_PAUSE (250 * MILLISECOND)

struct watch_thread {
    pthread_t thread;
    bool is_running;
    int bell;
    /* Code may run. */
    atomic_bool is_ready;
    /* How many processes it has killed, and for which limit the latest. */
    atomic_uint kills;
    _Atomic enum scope scope;
};

struct watcher {
    struct account account;
    /* The place's supervisor, and its folder in /proc. */
    pid_t pid;
    int supervisor;
    /* The place's own /proc. */
    int processes;
    /* A sandbox; a container has a control group and a /dev/shm of its engine's making. */
    bool is_sandbox;
    /* The caller's folders that code or its output can fill, none of them inside another. */
    json_t *folders;
    /* The owner's folders that outlast a place, and count whole. */
    json_t *lasting_folders;
    char *private_folder;
    /* Where the kernel reads how much memory is left; or -1. */
    int room_file;

    struct watch_thread threads[RESOURCE_COUNT];
    atomic_bool is_stopping;
    /* Its /proc shows processes that are not its own. */
    atomic_bool has_isolated_forks;
    /* Processes have entered it, and are still in their source's control group. */
    atomic_bool has_newcomers;
    /* How many blocks run there: the session's, and those of its forks. */
    atomic_int blocks;

    /* The size of `folders` before any code ran, or -1. It outlasts the place. */
    int64_t first_size;
    /* What the disks had free when the folders were last measured. */
    _Atomic int64_t free_space;
    /* Requests to measure them at once, and how many of those have been served. */
    atomic_uint walks_wanted, walks_done;
    atomic_bool is_disk_full;
    /* The caller has put some there since. */
    atomic_bool has_new_files;
    /* The size of `private_folder`, if that is in memory. */
    _Atomic int64_t folder_in_memory;
};

struct watcher *watcher_new(void);
/* All that comes before `threads` must be set. False, with errno, on failure. */
bool watcher_start(struct watcher *watcher);
bool watcher_is_ready(const struct watcher *watcher);
/* It can be set up and started again. */
void watcher_stop(struct watcher *watcher);
void watcher_free(struct watcher *watcher);
void watcher_ring(struct watcher *watcher);

/* For its threads. */

/* Those of the place and of the forks that share it. */
struct process_list watcher_list_processes(const struct watcher *watcher);
/* Sleeps until it is rung, or for `pause`. False once it is to stop. */
bool watcher_sleep(struct watcher *watcher, enum resource resource, int64_t pause);
/* How long it would take at least to use up `room`, within bounds. */
int64_t watcher_time_to_fill(int64_t room);
/* Kills the heaviest process for passing the limit of that scope. */
void watcher_kill(struct watcher *watcher, enum resource resource, enum scope scope,
                  const struct process_list *list);

/* memory_watch.c */
void *memory_watch_run(void *data);

/* disk_watch.c */
void *disk_watch_run(void *data);
/* False if the disks have lost so much space since the last walk that `size` may pass a limit. */
bool disk_watch_surely_fits(const struct watcher *watcher, int64_t size);
