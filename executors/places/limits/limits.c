#include "executors/places/limits/limits.h"

#include "executors/model/options.h"
#include "executors/places/internal.h"
#include "executors/places/limits/watcher.h"
#include "support/files.h"
#include "support/folder_size.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

/* In the run folder. The bundled kernel reads it. */
#define ROOM_FILE "memory-room"

static struct watcher *watcher_of(const struct place *place)
{
    return place->host_supervisor ? place->host_supervisor->watcher : NULL;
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

cellkeep_status limits_check(const struct place_kind *kind, const cellkeep_options *options,
                             cellkeep_error **error)
{
    CLEANUP(account_free) struct account account;
    if (!account_read(&account, options))
        return fail_memory(error);
    return kind->find_supervisor ? CELLKEEP_OK : check_none_is_required(&account, error);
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

static json_t *list_folders(const struct place *place)
{
    json_t *folders = list_real_folders(options_list(place->options, CELLKEEP_OPTION_ALLOW_WRITE));
    add_folder(folders, place_private_folder(place));
    add_folder(folders, place->workspace.outer[WORK_FOLDER]);
    add_folder(folders, cellkeep_options_text(place->options, CELLKEEP_OPTION_OUTPUT_DIR));
    return folders;
}

static int make_room_file(const struct place *place)
{
    AUTO_FREE char *path = text_format("%s/" ROOM_FILE, place->workspace.outer[RUN_FOLDER]);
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

static cellkeep_status start_watcher(struct place *place, cellkeep_error **error)
{
    CLEANUP(account_free) struct account account;
    if (!account_read(&account, place->options))
        return fail_memory(error);
    bool is_sandbox = place->traits.has_our_programs;
    /* An engine holds a container's own. */
    if (!is_sandbox)
        account.limits[MEMORY][SCOPE_PLACE] = 0;
    if (!account_limit(&account, MEMORY) && !account_limit(&account, DISK))
        return CELLKEEP_OK;
    pid_t pid = place->shares_folders ? place->kind->find_supervisor(place) : 0;
    AUTO_CLOSE int supervisor = open_supervisor(pid);
    AUTO_CLOSE int processes = processes_open(supervisor);
    if (processes < 0)
        return go_unwatched(&account, error);

    struct watcher *watcher = watcher_of(place);
    if (watcher)
        watcher_stop(watcher);
    else if (!(watcher = place->host_supervisor->watcher = watcher_new()))
        return fail_memory(error);
    watcher->account = account;
    account.owner = NULL;
    watcher->pid = pid;
    watcher->supervisor = take_descriptor(&supervisor);
    watcher->processes = take_descriptor(&processes);
    watcher->is_sandbox = is_sandbox;
    watcher->folders = list_folders(place);
    watcher->lasting_folders =
        list_real_folders(json_object_get(options_shared_limits(place->options), "folders"));
    watcher->private_folder = realpath(place_private_folder(place), NULL);
    watcher->room_file = account_limit(&account, MEMORY) ? make_room_file(place) : -1;
    if (!watcher_start(watcher))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot watch the %s's memory and disk",
                          place->kind->started_thing);
    return CELLKEEP_OK;
}

/* The watcher may outlive this place and its loop, so it rings no bell. */
static bool look_again_soon(const struct place *place)
{
    loop_due(place->loop, clock_now() + MILLISECOND);
    return false;
}

bool limits_open(struct place *place)
{
    if (!place->kind->find_supervisor)
        return true;
    if (!place->limits.has_begun && start_watcher(place, &place->error) != CELLKEEP_OK) {
        place_give_up(place);
        return false;
    }
    place->limits.has_begun = true;
    return !limits_are_preparing(place) || look_again_soon(place);
}

bool limits_are_preparing(const struct place *place)
{
    return place->phase == PLACE_GREETING && watcher_of(place) &&
           !watcher_is_ready(watcher_of(place));
}

void limits_inherit(struct place *place, const struct place *source)
{
    const struct watcher *watcher = watcher_of(source);
    for (enum resource resource = 0; watcher && resource < RESOURCE_COUNT; resource++)
        place->limits.kills_told[resource] = watcher->threads[resource].kills;
}

void place_begin_block(struct place *place)
{
    struct watcher *watcher = watcher_of(place);
    struct limits *limits = &place->limits;
    if (!watcher || limits->is_in_block)
        return;
    limits->is_in_block = true;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        limits->kills_before[resource] = watcher->threads[resource].kills;
    watcher->blocks++;
    watcher_ring(watcher);
}

static void ask_for_walk(struct place *place)
{
    place->limits.awaited_walk = ++watcher_of(place)->walks_wanted;
    watcher_ring(watcher_of(place));
}

void place_end_block(struct place *place)
{
    struct watcher *watcher = watcher_of(place);
    if (!watcher || !place->limits.is_in_block)
        return;
    place->limits.is_in_block = false;
    watcher->blocks--;
    account_settle(&watcher->account);
    if (watcher->threads[DISK].is_running && !disk_watch_surely_fits(watcher, 0))
        ask_for_walk(place);
}

bool limits_have_caught_up(const struct place *place)
{
    const struct watcher *watcher = watcher_of(place);
    return !watcher || watcher->walks_done >= place->limits.awaited_walk || look_again_soon(place);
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

bool place_weigh_file(struct place *place, const char *local_path, cellkeep_error **refusal)
{
    const struct watcher *watcher = watcher_of(place);
    struct stat file;
    if (!watcher || !watcher->threads[DISK].is_running || stat(local_path, &file) < 0)
        return true;
    int64_t size = MAX(file.st_size, SMALLEST_FILE_SIZE);
    if (!place->limits.is_weighing) {
        if (disk_watch_surely_fits(watcher, size))
            return true;
        place->limits.is_weighing = true;
        ask_for_walk(place);
    }
    if (!limits_have_caught_up(place))
        return false;
    struct standing standing = account_standing(&watcher->account, DISK);
    if (size > standing.room) {
        AUTO_BUFFER limit = BUFFER(KIB);
        add_limit(&limit, watcher, DISK, standing.scope);
        fail(refusal, CELLKEEP_UNAVAILABLE,
             "there is no disk space for the file%s Delete files to make room", buffer_text(&limit));
    }
    return true;
}

void place_count_files_again(struct place *place)
{
    struct watcher *watcher = watcher_of(place);
    place->limits.is_weighing = false;
    if (!watcher)
        return;
    watcher->has_new_files = true;
    watcher_ring(watcher);
}

/* False if it has killed none since this was last called. */
static bool tell_of_kills(struct place *place, enum resource resource, bool has_failed,
                          struct buffer *note)
{
    const struct watcher *watcher = watcher_of(place);
    const struct watch_thread *thread = &watcher->threads[resource];
    unsigned kills = thread->kills;
    if (kills == place->limits.kills_told[resource])
        return false;
    place->limits.kills_told[resource] = kills;
    bool ended_block = has_failed && kills != place->limits.kills_before[resource];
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

bool place_tell_of_memory(struct place *place, bool has_failed, struct buffer *note)
{
    return watcher_of(place) && tell_of_kills(place, MEMORY, has_failed, note);
}

void place_tell_of_disk(struct place *place, bool has_failed, bool had_no_room, struct buffer *note)
{
    const struct watcher *watcher = watcher_of(place);
    if (!watcher || !watcher->threads[DISK].is_running)
        return;
    bool is_full = watcher->is_disk_full;
    if (!tell_of_kills(place, DISK, has_failed, note) && (is_full || had_no_room)) {
        buffer_add(note,
                   had_no_room ? " It ran out of disk space" : " There is no disk space left");
        add_limit(note, watcher, DISK, account_standing(&watcher->account, DISK).scope);
    }
    if (is_full)
        buffer_add(note, " Delete files to make room; until then, large writes fail.");
}
