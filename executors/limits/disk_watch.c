/* The watcher's thread for the disk. Walking folders is slow, so it goes by the disks' free space,
 * and walks when that has fallen by as much as the place had left.
 *
 * Past a limit, writes to large files fail, and a process that goes on adding is killed. Nothing is
 * ever deleted, and code can still run in order to delete. */
#include "executors/limits/watcher.h"
#include "stream/isolation_messages.h"
#include "support/folder_size.h"
#include "support/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/statfs.h>

/* How long a file may be while the limit is passed. A kernel needs that much to start. */
#define LENGTH_WHEN_FULL ((rlim_t)MIB)
/* Growth past the limit that is put up with, such as the scripts of blocks that clear up. */
#define SLACK (256 * (int64_t)KIB)
/* Another program may free as much as code fills, so a place that is at work is walked anyway: at
 * most this often, and for no more than a part of the time. */
#define ROUTINE_PAUSE (2 * SECOND)
#define ROUTINE_SHARE 50

struct disk_watch {
    struct watcher *watcher;
    time_t began;
    /* The most that one file may hold. */
    rlim_t longest;
    /* As they were at the latest walk. */
    int64_t activity, walked_at, cost, checked_at, size;
    /* Past the limit, growth and who caused it are reckoned from these. */
    int64_t base_size;
    struct process_list base;
    /* How often it has grown past the limit, since a block last ended. */
    int offences;
};

static int64_t free_space_at(int at, const char *path, struct buffer *seen)
{
    AUTO_CLOSE int handle = openat(at, path, O_PATH | O_CLOEXEC);
    struct stat status;
    struct statfs disk;
    if (fstat(handle, &status) < 0 || !file_set_add(seen, status.st_dev, 0) ||
        fstatfs(handle, &disk) < 0)
        return 0;
    /* Some file systems claim to have endless inodes. */
    return (int64_t)(disk.f_bfree * disk.f_bsize +
                     MIN(disk.f_ffree, UINT32_MAX) * SMALLEST_FILE_SIZE);
}

static const char *path_at(const json_t *paths, size_t index)
{
    return json_string_value(json_array_get(paths, index));
}

static int64_t free_space(const struct watcher *watcher)
{
    AUTO_BUFFER seen = BUFFER(MIB);
    int64_t sum = watcher->is_sandbox ? 0 : free_space_at(watcher->supervisor, "root", &seen);
    for (size_t i = 0; path_at(watcher->folders, i); i++)
        sum += free_space_at(AT_FDCWD, path_at(watcher->folders, i), &seen);
    return sum;
}

bool disk_watch_surely_fits(const struct watcher *watcher, int64_t size)
{
    int64_t lost = MAX(watcher->free_space - free_space(watcher), 0);
    return !watcher->is_disk_full && lost + size <= account_standing(&watcher->account, DISK).room;
}

struct deleted_files {
    struct buffer seen;
    int64_t bytes;
};

static void add_deleted_file(void *data, const struct stat *status, bool is_in_memory)
{
    struct deleted_files *files = data;
    if (!is_in_memory && file_set_add(&files->seen, status->st_dev, status->st_ino))
        files->bytes += MAX(status->st_blocks * S_BLKSIZE, SMALLEST_FILE_SIZE);
}

/* What code has written outside the caller's folders. */
static int64_t measure_inside(const struct disk_watch *watch, const struct process_list *list)
{
    const struct watcher *watcher = watch->watcher;
    struct folder_size layer = {.since = watch->began, .is_abandoned = &watcher->is_stopping};
    if (!watcher->is_sandbox && watch->walked_at)
        folder_size_add(&layer, watcher->supervisor, "root");
    struct deleted_files deleted = {.seen = BUFFER(64 * MIB)};
    for (size_t i = 0; i < list->count; i++)
        process_visit_deleted_files(list, &list->items[i], add_deleted_file, &deleted);
    buffer_free(&deleted.seen);
    return layer.bytes + deleted.bytes;
}

static bool is_within(const char *path, const json_t *folders)
{
    for (size_t i = 0; path_at(folders, i); i++)
        if (folder_holds(path_at(folders, i), path))
            return true;
    return false;
}

static bool is_in_memory(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

static void measure(struct disk_watch *watch, const struct process_list *list)
{
    struct watcher *watcher = watch->watcher;
    const json_t *lasting_folders = watcher->lasting_folders;
    struct folder_size lasting = {.is_abandoned = &watcher->is_stopping};
    for (size_t i = 0; path_at(lasting_folders, i); i++)
        folder_size_add(&lasting, AT_FDCWD, path_at(lasting_folders, i));
    int64_t own = measure_inside(watch, list), temporary = own, longest = lasting.longest;
    for (size_t i = 0; path_at(watcher->folders, i); i++) {
        const char *path = path_at(watcher->folders, i);
        bool lasts = is_within(path, lasting_folders);
        struct folder_size size = {.is_abandoned = &watcher->is_stopping};
        /* What is frozen there is for its forks, and counts for none of them. */
        if (text_equals(path, watcher->private_folder))
            size.left_out = FROZEN_FOLDER;
        if (!lasts || watcher->account.limits[DISK][SCOPE_PLACE])
            folder_size_add(&size, AT_FDCWD, path);
        own += size.bytes;
        temporary += lasts ? 0 : size.bytes;
        longest = MAX(longest, size.longest);
        if (text_equals(path, watcher->private_folder) && is_in_memory(path))
            watcher->folder_in_memory = size.bytes;
    }
    if (watcher->first_size < 0)
        watcher->first_size = own;
    if (!watch->longest)
        watch->longest = (rlim_t)(longest + account_limit(&watcher->account, DISK));
    watch->size = temporary + lasting.bytes;
    account_set_disk(&watcher->account, temporary, lasting.bytes, own - watcher->first_size);
}

struct file_length {
    struct stat space;
    struct rlimit limit;
};

static void limit_length_in(void *data, pid_t pid, int folder)
{
    const struct file_length *length = data;
    struct stat space;
    struct rlimit limit;
    if (fstatat(folder, "ns/pid", &space, 0) < 0 || space.st_ino != length->space.st_ino ||
        prlimit(pid, RLIMIT_FSIZE, NULL, &limit) < 0)
        return;
    limit.rlim_max = MIN(limit.rlim_max, length->limit.rlim_max);
    limit.rlim_cur = MIN(limit.rlim_max, length->limit.rlim_cur);
    prlimit(pid, RLIMIT_FSIZE, &limit, NULL);
}

/* A file can be given any size in one call, which no watching would catch in time. */
static void limit_length(const struct disk_watch *watch, bool is_full)
{
    struct file_length length = {
        .limit = {is_full ? MIN(LENGTH_WHEN_FULL, watch->longest) : watch->longest,
                  watch->longest}};
    if (fstatat(watch->watcher->supervisor, "ns/pid", &length.space, 0) == 0)
        processes_visit_all(limit_length_in, &length);
}

/* Finds the writer, by wider evidence at each offence: what a process wrote itself; then what its
 * ended children did, and writes that Linux does not put down to a disk; then who was busy. The
 * wider kinds could point to a kernel's first process, which holds the state. */
static void weigh_writers(const struct disk_watch *watch, struct process_list *list)
{
    for (struct process *each = list->items; each < list->items + list->count; each++) {
        const struct process *known = process_list_find(&watch->base, each->pid);
        struct process before = known ? *known : (struct process){0};
        const struct process *parent = process_list_find(list, each->parent);
        each->weight = watch->offences ? each->all_written - before.all_written
                                       : each->own_written - before.own_written;
        if (each->weight < SLACK / 4)
            each->weight = 0;
        if (watch->offences > 1 && each->ticks > before.ticks)
            each->weight += parent && parent->is_supervisor ? 1 : 2;
        if (each->is_supervisor)
            each->weight = 0;
    }
}

static struct process_list survey(struct disk_watch *watch)
{
    struct watcher *watcher = watch->watcher;
    watcher->has_new_files = false;
    int64_t was_free = free_space(watcher);
    struct process_list list = watcher_list_processes(watcher);
    watch->activity = process_list_activity(&list);
    measure(watch, &list);
    watcher->free_space = was_free;
    process_list_count_writes(&list);
    return list;
}

static void walk(struct disk_watch *watch)
{
    struct watcher *watcher = watch->watcher;
    int64_t began = clock_now();
    CLEANUP(process_list_free) struct process_list list = survey(watch);
    if (watcher->is_stopping)
        return;
    struct standing standing = account_standing(&watcher->account, DISK);
    bool was_full = watcher->is_disk_full, is_full = standing.room < 0;
    if (is_full != was_full || !watch->walked_at)
        limit_length(watch, is_full);
    watcher->is_disk_full = is_full;
    watch->walked_at = clock_now();
    watch->cost = watch->walked_at - began;

    /* Once a block has ended, a kill would only cost its state. */
    if (!was_full || !is_full || watcher->walks_wanted != watcher->walks_done) {
        watch->offences = 0;
    } else if (watch->size > watch->base_size + SLACK) {
        weigh_writers(watch, &list);
        watcher_kill(watcher, DISK, standing.scope, &list);
        watch->offences++;
        /* What it wrote until its death is no other's doing. */
        process_list_free(&list);
        list = survey(watch);
    } else if (watch->size >= watch->base_size) {
        return;
    }
    watch->base_size = watch->size;
    process_list_free(&watch->base);
    watch->base = list;
    list = NO_PROCESSES;
}

static bool has_worked_since_walk(const struct disk_watch *watch)
{
    CLEANUP(process_list_free)
    struct process_list list = watcher_list_processes(watch->watcher);
    return process_list_activity(&list) != watch->activity;
}

static bool is_walk_due(struct disk_watch *watch)
{
    int64_t now = clock_now();
    bool is_cheap = now >= watch->walked_at + ROUTINE_SHARE * watch->cost;
    if (watch->watcher->has_new_files && is_cheap)
        return true;
    if (!disk_watch_surely_fits(watch->watcher, 0))
        return has_worked_since_walk(watch);
    if (now < watch->checked_at + ROUTINE_PAUSE || !is_cheap)
        return false;
    watch->checked_at = now;
    return has_worked_since_walk(watch);
}

void *disk_watch_run(void *data)
{
    struct watcher *watcher = data;
    struct disk_watch watch = {.watcher = watcher, .began = time(NULL), .base = NO_PROCESSES};
    int64_t pause;
    do {
        unsigned wanted = watcher->walks_wanted;
        bool walks = !watch.walked_at || wanted != watcher->walks_done || is_walk_due(&watch);
        if (walks)
            walk(&watch);
        watcher->walks_done = wanted;
        watcher->threads[DISK].is_ready = true;
        pause = watcher_time_to_fill(account_standing(&watcher->account, DISK).room);
        pause = watcher->blocks || walks ? MIN(pause, IDLE_PAUSE) : IDLE_PAUSE;
    } while (watcher_sleep(watcher, DISK, pause));
    process_list_free(&watch.base);
    return NULL;
}
