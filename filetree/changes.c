#include "filetree/changes.h"

#include "filetree/deletions.h"
#include "filetree/folder_watch.h"
#include "filetree/noted_path.h"
#include "filetree/own_files.h"
#include "support/clock.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define MAX_REPORTED 1000
#define MAX_FOLDERS 4096
#define FIRST_WALK_TIME (250 * MILLISECOND)
#define WALK_TIME (100 * MILLISECOND)
#define LEAST_TIME (20 * MILLISECOND)
#define STEP_TIME MILLISECOND
#define WATCHED_EVENTS (IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_ONLYDIR)
#define READ_SIZE (16 * KIB)
/* A background writer can keep events coming; the system queues at most 16,384. */
#define MAX_READS 512

enum look {
    LOOK_NONE,   /* only watch the folders */
    LOOK_RECENT, /* report files stamped since the block began */
    LOOK_ALL,    /* the folder is new here, so all its files are */
};

/* A noted file has its stamp, and a folder its watch descriptor or its look. A folder's path is
 * empty or ends with a slash. */
struct changes {
    char *work_dir;
    int root;
    /* Where inotify cannot be had, each block needs a walk. */
    struct folder_watch watch;
    bool all_watched;

    /* The work under way: folders to visit, the first of them open; and events to take. */
    struct noted_path *queue, *queue_last;
    DIR *listing;
    struct buffer events;
    size_t events_taken;
    int reads_left;
    int64_t time_left;
    bool is_reporting;
    bool is_beginning;
    /* Files may be taken for deleted that a visit has yet to find, or has had no time to. */
    bool has_missed_visits;

    int64_t since;
    bool complete;
    /* Search trees by path, for this block and the one before. */
    void *found, *previous;
    size_t found_count;
    /* The files and folders that this block has put where there were none. */
    void *created;
    size_t created_count;
    struct deletions deletions;
};

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Stamps are coarse: one from the end of the previous block can look like this block's. */
static bool is_recent(const struct changes *changes, const struct noted_path *file)
{
    const struct noted_path *before = noted_find(file, &changes->previous, noted_by_path);
    return file->number >= changes->since &&
           !(changes->watch.fd < 0 && before && before->number == file->number);
}

/* With LOOK_RECENT no event has said that it is new, so its time of birth must. */
static void note_if_created(struct changes *changes, int parent, const char *folder,
                            const char *name, enum look look)
{
    struct statx status;
    if (look == LOOK_NONE || changes->created_count == MAX_REPORTED || is_own_file(name) ||
        statx(parent, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_BTIME, &status) < 0 ||
        (S_ISDIR(status.stx_mode) && is_hidden_folder(name)) ||
        deletions_has_seen(&changes->deletions, folder, name, S_ISDIR(status.stx_mode)))
        return;
    int64_t birth = status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
    if (look == LOOK_ALL || (status.stx_mask & STATX_BTIME && birth >= changes->since))
        changes->created_count +=
            noted_add(&changes->created, note_path(0, folder, name, ""), noted_by_path);
}

static void consider(struct changes *changes, int parent, const char *folder, const char *name,
                     enum look look)
{
    struct stat status;
    if (is_own_file(name))
        return;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode)) {
        deletions_lose(&changes->deletions, folder, name, false);
        return;
    }
    deletions_see(&changes->deletions, folder, name);
    if (look == LOOK_NONE)
        return;
    struct noted_path *file = note_path(nanoseconds(status.st_ctim), folder, name, "");
    bool is_wanted = !file || look == LOOK_ALL || is_recent(changes, file);
    if (!is_wanted || (file && noted_find(file, &changes->found, noted_by_path))) {
        free(file);
    } else if (file && changes->found_count < MAX_REPORTED &&
               tsearch(file, &changes->found, noted_by_path)) {
        changes->found_count++;
    } else {
        changes->complete = false;
        free(file);
    }
}

static int open_folder(const struct changes *changes, const char *folder)
{
    const char *name;
    AUTO_FREE char *inside = text_format("%s.", folder);
    return inside ? folder_open_parent(changes->root, inside, false, &name) : -1;
}

static void watch(struct changes *changes, const char *itself, const char *path)
{
    changes->all_watched &= changes->watch.count < MAX_FOLDERS &&
                            folder_watch_add(&changes->watch, itself, path, WATCHED_EVENTS);
}

/* Breadth first: if the tree is too large, the folders near the top matter most. */
static void plan_visit(struct changes *changes, const char *folder, const char *name,
                       enum look look)
{
    struct noted_path *visit = note_path(look, folder, name, *name ? "/" : "");
    if (!visit) {
        changes->all_watched = changes->complete = false;
        return;
    }
    *(changes->queue ? &changes->queue_last->next : &changes->queue) = visit;
    changes->queue_last = visit;
}

static void end_visit(struct changes *changes)
{
    AUTO_FREE struct noted_path *visit = changes->queue;
    changes->queue = visit->next;
    if (changes->listing)
        closedir(TAKE(changes->listing));
}

static void begin_visit(struct changes *changes)
{
    char itself[32];
    AUTO_CLOSE int fd = open_folder(changes, changes->queue->path);
    snprintf(itself, sizeof itself, "/proc/self/fd/%d", fd);
    changes->listing = fd < 0 ? NULL : opendir(itself);
    if (!changes->listing) {
        changes->complete &= errno == ENOENT || errno == ENOTDIR || errno == EACCES;
        end_visit(changes);
    } else if (changes->watch.fd >= 0) {
        watch(changes, itself, changes->queue->path);
    }
}

static void continue_visit(struct changes *changes)
{
    const char *folder = changes->queue->path;
    enum look look = (enum look)changes->queue->number;
    const struct dirent *item = readdir(changes->listing);
    if (!item) {
        end_visit(changes);
        return;
    }
    note_if_created(changes, dirfd(changes->listing), folder, item->d_name, look);
    if (item->d_type == DT_REG && look == LOOK_NONE && !is_own_file(item->d_name))
        deletions_see(&changes->deletions, folder, item->d_name);
    else if (item->d_type != DT_DIR)
        consider(changes, dirfd(changes->listing), folder, item->d_name, look);
    if ((item->d_type == DT_DIR || item->d_type == DT_UNKNOWN) && !is_hidden_folder(item->d_name) &&
        strlen(folder) < PATH_MAX)
        plan_visit(changes, folder, item->d_name, look);
}

/* Without events, a file is gone if a walk of everything does not come across it. */
static void plan_whole_walk(struct changes *changes)
{
    deletions_lose(&changes->deletions, "", "", true);
    plan_visit(changes, "", "", changes->is_reporting ? LOOK_RECENT : LOOK_NONE);
}

static void take_event(struct changes *changes, const struct inotify_event *event)
{
    const char *folder = folder_watch_note(&changes->watch, event);
    bool has_time = changes->time_left > 0;
    AUTO_CLOSE int parent = folder && has_time ? open_folder(changes, folder) : -1;
    if (parent >= 0 && changes->is_reporting && event->mask & (IN_CREATE | IN_MOVED_TO))
        note_if_created(changes, parent, folder, event->name, LOOK_ALL);
    if (event->mask & IN_Q_OVERFLOW) {
        plan_whole_walk(changes);
    } else if (!folder) {
        return;
    } else if (event->mask & IN_ISDIR) {
        if (event->mask & (IN_DELETE | IN_MOVED_FROM))
            deletions_lose(&changes->deletions, folder, event->name, true);
        /* IN_MODIFY means only that its time was set, as tar does. */
        if (!is_hidden_folder(event->name) && !(event->mask & IN_MODIFY))
            plan_visit(changes, folder, event->name, changes->is_reporting ? LOOK_ALL : LOOK_NONE);
    } else if (has_time) {
        /* A file opened for writing may be closed untouched; one written through a map sends no
         * other event. */
        consider(changes, parent, folder, event->name,
                 !changes->is_reporting         ? LOOK_NONE
                 : event->mask & IN_CLOSE_WRITE ? LOOK_RECENT
                                                : LOOK_ALL);
    } else {
        changes->complete = false;
        changes->deletions.has_forgotten = true;
    }
}

static bool read_events(struct changes *changes)
{
    char *room = changes->watch.fd >= 0 && changes->reads_left > 0
                     ? buffer_reserve(&changes->events, READ_SIZE - changes->events.size)
                     : NULL;
    ssize_t size = room ? read(changes->watch.fd, changes->events.data, READ_SIZE) : 0;
    changes->events_taken = 0;
    if (size <= 0) {
        changes->reads_left = 0;
        buffer_free(&changes->events);
        return false;
    }
    changes->reads_left--;
    buffer_resize(&changes->events, (size_t)size);
    return true;
}

/* False if there was nothing left to do. */
static bool do_some(struct changes *changes)
{
    if (changes->queue && changes->time_left <= 0) {
        changes->all_watched = changes->complete = false;
        changes->has_missed_visits = true;
        end_visit(changes);
    } else if (changes->queue && changes->listing) {
        continue_visit(changes);
    } else if (changes->queue) {
        begin_visit(changes);
    } else if (changes->events_taken < changes->events.size) {
        const struct inotify_event *event = (void *)(changes->events.data + changes->events_taken);
        changes->events_taken += sizeof *event + event->len;
        take_event(changes, event);
    } else {
        return read_events(changes);
    }
    return true;
}

static void note_beginning(struct changes *changes)
{
    /* Not even the top could be watched. */
    if (!changes->watch.count)
        folder_watch_close(&changes->watch);
    tdestroy(changes->previous, free);
    changes->previous = TAKE(changes->found);
    tdestroy(TAKE(changes->created), free);
    changes->found_count = changes->created_count = 0;
    changes->has_missed_visits = false;
    deletions_begin_block(&changes->deletions);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    changes->since = nanoseconds(now);
    changes->is_beginning = false;
}

bool changes_advance(struct changes *changes)
{
    for (int64_t begun = clock_now(), before = begun; do_some(changes);) {
        int64_t now = clock_now();
        changes->time_left -= now - before;
        before = now;
        if (now - begun > STEP_TIME)
            return false;
    }
    if (changes->is_beginning)
        note_beginning(changes);
    return true;
}

static void open_root(struct changes *changes)
{
    close_descriptor(&changes->root);
    /* The old watches have ended with their folders. */
    folder_watch_forget(&changes->watch);
    folder_make(changes->work_dir, 0777);
    changes->root = open(changes->work_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    folder_watch_open(&changes->watch);
    changes->all_watched = true;
    changes->time_left = FIRST_WALK_TIME;
    changes->is_reporting = false;
    plan_whole_walk(changes);
}

struct changes *changes_new(const char *work_dir)
{
    AUTO(changes) *changes = malloc(sizeof *changes);
    if (!changes)
        return NULL;
    *changes = (struct changes){.work_dir = strdup(work_dir),
                                .root = -1,
                                .watch = NO_FOLDER_WATCH,
                                .events = BUFFER(READ_SIZE)};
    if (!changes->work_dir)
        return NULL;
    open_root(changes);
    return TAKE(changes);
}

void changes_free(struct changes *changes)
{
    if (!changes)
        return;
    while (changes->queue)
        end_visit(changes);
    free(changes->work_dir);
    close_descriptor(&changes->root);
    folder_watch_close(&changes->watch);
    buffer_free(&changes->events);
    tdestroy(changes->found, free);
    tdestroy(changes->previous, free);
    tdestroy(changes->created, free);
    deletions_free(&changes->deletions);
    free(changes);
}

void changes_begin_block(struct changes *changes)
{
    struct stat status;
    if (!changes->queue)
        changes->time_left = WALK_TIME;
    if (fstat(changes->root, &status) < 0 || status.st_nlink == 0)
        open_root(changes);
    changes->reads_left = MAX_READS;
    changes->is_reporting = false;
    changes->is_beginning = true;
}

void changes_end_block(struct changes *changes, int64_t allowed)
{
    changes->time_left = allowed > WALK_TIME    ? WALK_TIME
                         : allowed > LEAST_TIME ? allowed
                                                : LEAST_TIME;
    changes->reads_left = MAX_READS;
    changes->is_reporting = changes->complete = true;
    if (changes->watch.fd < 0)
        plan_whole_walk(changes);
}

bool changes_list(const struct changes *changes, struct buffer *paths)
{
    noted_list(changes->found, MAX_REPORTED, paths);
    buffer_append(paths, "", 1);
    bool has_all_deleted = !changes->queue && !changes->has_missed_visits &&
                           deletions_list(&changes->deletions, MAX_REPORTED, paths);
    bool is_whole = changes->complete && has_all_deleted &&
                    (changes->watch.fd < 0 || changes->all_watched) && !paths->failed;
    buffer_append(paths, "", 1);
    noted_list(changes->created, MAX_REPORTED, paths);
    return is_whole;
}
