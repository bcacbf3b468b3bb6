#include "executors/limits/limits.h"

#include "executors/limits/process_limit.h"
#include "executors/limits/watcher.h"
#include "executors/link/link.h"
#include "executors/model/options.h"
#include "support/files.h"
#include "support/folder_size.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

/* In the run folder. The bundled kernel reads it. */
#define ROOM_FILE "memory-room"

struct limits {
    struct link *link;
    bool has_begun, is_in_block, is_weighing;
    /* The watcher's counts as they were when the block began, and when they were last told. */
    unsigned kills_before[RESOURCE_COUNT], kills_told[RESOURCE_COUNT];
    /* The walk that a block's end or a file waits for; or 0. */
    unsigned awaited_walk;
};

struct limits *limits_new(struct link *link)
{
    struct limits *limits = malloc(sizeof *limits);
    if (limits)
        *limits = (struct limits){link};
    return limits;
}

void limits_free(struct limits *limits)
{
    free(limits);
}

void limits_let_go(struct limits *limits)
{
    limits->has_begun = false;
}

void limits_clear(struct limits *limits)
{
    *limits = (struct limits){limits->link};
}

static struct watcher *watcher_of(const struct limits *limits)
{
    return limits->link->host_supervisor ? limits->link->host_supervisor->watcher : NULL;
}

static cellkeep_status refuse_unwatched(enum resource resource, bool is_own, cellkeep_error **error)
{
    return fail(error, CELLKEEP_INVALID,
                "%s%s cannot be held here, since cellkeep cannot see what code uses. That takes a "
                "sandbox, or an engine on this machine that runs code as you, under runc or crun",
                is_own ? "--" : "a shared limit of ", resource_name(resource));
}

static cellkeep_status check_none_is_required(const struct account *account, cellkeep_error **error)
{
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (account->is_required[resource])
            return refuse_unwatched(resource, false, error);
    return CELLKEEP_OK;
}

cellkeep_status limits_check(const cellkeep_options *options, bool can_be_watched,
                             cellkeep_error **error)
{
    CLEANUP(account_free) struct account account;
    if (!account_read(&account, options))
        return fail_memory(error);
    return can_be_watched ? CELLKEEP_OK : check_none_is_required(&account, error);
}

static void add_folder(json_t *folders, const char *path)
{
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    /* It may be made later. */
    if (path && !real)
        real = path_absolute(path);
    if (!real)
        return;
    for (size_t i = json_array_size(folders); i--;) {
        const char *other = json_string_value(json_array_get(folders, i));
        if (folder_holds(other, real))
            return;
        if (folder_holds(real, other))
            json_array_remove(folders, i);
    }
    json_add_raw(folders, "%s", real);
}

static json_t *list_real_folders(const json_t *paths)
{
    json_t *folders = json_array();
    for (size_t i = 0; i < json_array_size(paths); i++)
        add_folder(folders, json_string_value(json_array_get(paths, i)));
    return folders;
}

static json_t *list_folders(const struct limits *limits)
{
    json_t *folders =
        list_real_folders(options_list(limits->link->options, CELLKEEP_OPTION_ALLOW_WRITE));
    add_folder(folders, limits->link->host_supervisor->folder);
    /* An overlay's changes are in the private folder. */
    if (limits->link->host_supervisor->work_dir < 0)
        add_folder(folders, limits->link->outer[WORK_FOLDER]);
    add_folder(folders, cellkeep_options_text(limits->link->options, CELLKEEP_OPTION_OUTPUT_DIR));
    return folders;
}

static int make_room_file(const struct limits *limits)
{
    AUTO_FREE char *path = text_format("%s/" ROOM_FILE, limits->link->outer[RUN_FOLDER]);
    if (!path)
        return -1;
    unlink(path);
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

static int open_supervisor(pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d", (int)pid);
    return path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static cellkeep_status go_unwatched(const struct account *account, cellkeep_error **error)
{
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (account->limits[resource][SCOPE_PLACE])
            return refuse_unwatched(resource, true, error);
    return check_none_is_required(account, error);
}

static cellkeep_status start_watcher(struct limits *limits, cellkeep_error **error)
{
    CLEANUP(account_free) struct account account;
    if (!account_read(&account, limits->link->options))
        return fail_memory(error);
    bool is_sandbox = limits->link->traits.has_our_programs;
    /* An engine holds a container's own. */
    if (!is_sandbox)
        account.limits[MEMORY][SCOPE_PLACE] = 0;
    if (!account_limit(&account, MEMORY) && !account_limit(&account, DISK))
        return CELLKEEP_OK;
    pid_t pid = limits->link->supervisor_pid;
    AUTO_CLOSE int supervisor = open_supervisor(pid);
    AUTO_CLOSE int processes = processes_open(supervisor);
    if (processes < 0)
        return go_unwatched(&account, error);

    struct watcher *watcher = watcher_of(limits);
    if (watcher)
        watcher_stop(watcher);
    else if (!(watcher = limits->link->host_supervisor->watcher = watcher_new()))
        return fail_memory(error);
    limits->link->host_supervisor->free_watcher = watcher_free;
    watcher->account = account;
    account.owner = NULL;
    watcher->pid = pid;
    watcher->supervisor = take_descriptor(&supervisor);
    watcher->processes = take_descriptor(&processes);
    watcher->is_sandbox = is_sandbox;
    watcher->folders = list_folders(limits);
    watcher->lasting_folders =
        list_real_folders(json_object_get(options_shared_limits(limits->link->options), "folders"));
    watcher->private_folder = realpath(limits->link->host_supervisor->folder, NULL);
    watcher->room_file = account_limit(&account, MEMORY) ? make_room_file(limits) : -1;
    if (!watcher_start(watcher))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot watch the %s's memory and disk",
                          limits->link->traits.started_thing);
    return CELLKEEP_OK;
}

/* The watcher may outlive this place and its loop, so it rings no bell. */
static bool look_again_soon(const struct limits *limits)
{
    loop_due(limits->link->loop, clock_now() + MILLISECOND);
    return false;
}

bool limits_open(struct limits *limits)
{
    if (!limits->has_begun && start_watcher(limits, &limits->link->error) != CELLKEEP_OK) {
        link_give_up(limits->link);
        return false;
    }
    limits->has_begun = true;
    return !limits_are_preparing(limits) || look_again_soon(limits);
}

bool limits_are_preparing(const struct limits *limits)
{
    return watcher_of(limits) && !watcher_is_ready(watcher_of(limits));
}

void limits_inherit(struct limits *limits, const struct limits *source)
{
    const struct watcher *watcher = watcher_of(source);
    for (enum resource resource = 0; watcher && resource < RESOURCE_COUNT; resource++)
        limits->kills_told[resource] = watcher->threads[resource].kills;
}

static size_t pids_limit(const struct limits *limits)
{
    const cellkeep_options *options = limits->link->options;
    return cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED)
               ? (size_t)cellkeep_options_number(options, CELLKEEP_OPTION_PIDS_LIMIT)
               : 0;
}

void limits_count_isolated_fork(struct limits *limits, int change)
{
    struct host_supervisor *fork = limits->link->host_supervisor;
    if (change > 0 && fork->parent->watcher)
        fork->parent->watcher->has_isolated_forks = true;
    process_limit_count_fork(fork, pids_limit(limits), change);
}

void limits_admit_kernel(struct limits *limits)
{
    process_limit_renew(limits->link->host_supervisor, pids_limit(limits));
    struct watcher *watcher = watcher_of(limits);
    if (!watcher)
        return;
    watcher->has_newcomers = true;
    watcher_ring(watcher);
}

void limits_begin_block(struct limits *limits)
{
    struct watcher *watcher = watcher_of(limits);
    if (!watcher || limits->is_in_block)
        return;
    limits->is_in_block = true;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        limits->kills_before[resource] = watcher->threads[resource].kills;
    watcher->blocks++;
    watcher_ring(watcher);
}

static void ask_for_walk(struct limits *limits)
{
    limits->awaited_walk = ++watcher_of(limits)->walks_wanted;
    watcher_ring(watcher_of(limits));
}

void limits_end_block(struct limits *limits)
{
    struct watcher *watcher = watcher_of(limits);
    if (!watcher || !limits->is_in_block)
        return;
    limits->is_in_block = false;
    watcher->blocks--;
    account_settle(&watcher->account);
    if (watcher->threads[DISK].is_running && !disk_watch_surely_fits(watcher, 0))
        ask_for_walk(limits);
}

bool limits_have_caught_up(const struct limits *limits)
{
    const struct watcher *watcher = watcher_of(limits);
    return !watcher || watcher->walks_done >= limits->awaited_walk || look_again_soon(limits);
}

static void add_limit(struct buffer *note, const struct watcher *watcher, enum resource resource,
                      enum scope scope)
{
    static const char *const whose[] = {"", " for all of your sessions", " for all owners"};
    static const char *const flag[] = {"--", "the server's --max-", "the server's --max-total-"};
    buffer_printf(note, " (the limit%s is %" PRId64 " MiB; see %s%s).", whose[scope],
                  watcher->account.limits[resource][scope] / (int64_t)MIB, flag[scope],
                  resource_name(resource));
}

int64_t limits_room_on_disk(const struct limits *limits)
{
    struct watcher *watcher = watcher_of(limits);
    if (!watcher || !watcher->threads[DISK].is_running)
        return INT64_MAX;
    return account_standing(&watcher->account, DISK).room;
}

bool limits_weigh_file(struct limits *limits, const char *local_path, cellkeep_error **refusal)
{
    const struct watcher *watcher = watcher_of(limits);
    struct stat file;
    if (!watcher || !watcher->threads[DISK].is_running || stat(local_path, &file) < 0)
        return true;
    int64_t size = MAX(file.st_size, SMALLEST_FILE_SIZE);
    if (!limits->is_weighing) {
        if (disk_watch_surely_fits(watcher, size))
            return true;
        limits->is_weighing = true;
        ask_for_walk(limits);
    }
    if (!limits_have_caught_up(limits))
        return false;
    struct standing standing = account_standing(&watcher->account, DISK);
    if (size > standing.room) {
        AUTO_BUFFER limit = BUFFER(KIB);
        add_limit(&limit, watcher, DISK, standing.scope);
        fail(refusal, CELLKEEP_UNAVAILABLE,
             "there is no disk space for the file%s Delete files to make room",
             buffer_text(&limit));
    }
    return true;
}

void limits_count_files_again(struct limits *limits)
{
    struct watcher *watcher = watcher_of(limits);
    limits->is_weighing = false;
    if (!watcher)
        return;
    watcher->has_new_files = true;
    watcher_ring(watcher);
}

/* False if it has killed none since this was last called. */
static bool tell_of_kills(struct limits *limits, enum resource resource, bool has_failed,
                          struct buffer *note)
{
    const struct watcher *watcher = watcher_of(limits);
    const struct watch_thread *thread = &watcher->threads[resource];
    unsigned kills = thread->kills;
    if (kills == limits->kills_told[resource])
        return false;
    limits->kills_told[resource] = kills;
    bool ended_block = has_failed && kills != limits->kills_before[resource];
    buffer_printf(note, " %s ran out of %s", ended_block ? "It" : "A process was killed when code",
                  resource == MEMORY ? "memory" : "disk space");
    /* Linux, which kills in a control group, names no scope. */
    enum scope scope = thread->scope;
    add_limit(note, watcher, resource,
              watcher->account.limits[resource][scope]
                  ? scope
                  : account_standing(&watcher->account, resource).scope);
    return true;
}

bool limits_tell_of_memory(struct limits *limits, bool has_failed, struct buffer *note)
{
    return watcher_of(limits) && tell_of_kills(limits, MEMORY, has_failed, note);
}

void limits_tell_of_disk(struct limits *limits, bool has_failed, bool had_no_room,
                         struct buffer *note)
{
    const struct watcher *watcher = watcher_of(limits);
    if (!watcher || !watcher->threads[DISK].is_running)
        return;
    bool is_full = watcher->is_disk_full;
    if (!tell_of_kills(limits, DISK, has_failed, note) && (is_full || had_no_room)) {
        buffer_add(note,
                   had_no_room ? " It ran out of disk space" : " There is no disk space left");
        add_limit(note, watcher, DISK, account_standing(&watcher->account, DISK).scope);
    }
    if (is_full)
        buffer_add(note, " Delete files to make room; until then, large writes fail.");
}
