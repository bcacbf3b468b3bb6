#include "supervisor/common/changes.h"

#include "executors/output/store.h"
#include "support/files.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>

#define MAX_REPORTED 1000
#define MAX_FOLDERS 4096
#define FIRST_WALK_TIME (250 * MILLISECOND)
#define WALK_TIME (100 * MILLISECOND)
#define LEAST_TIME (20 * MILLISECOND)
#define WATCHED_EVENTS (IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO | IN_ONLYDIR)
#define KEY_SIZE 16

enum look {
    LOOK_NONE,   /* only watch the folders */
    LOOK_RECENT, /* report files stamped since the block began */
    LOOK_ALL,    /* the folder is new here, so all its files are */
};

struct changes {
    char *work_dir;
    int root;
    /* -1 where inotify cannot be had. Then each block needs a walk. */
    int inotify;
    /* From watch descriptors to the folders' paths, each empty or ending with a slash. */
    json_t *folders;
    bool all_watched;

    int64_t since;
    int64_t give_up_at;
    int64_t finish_by;
    bool complete;
    /* From paths to stamps, for this block and the one before. */
    json_t *found;
    json_t *previous;
};

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static bool has_time(struct changes *changes)
{
    bool has = clock_now() < changes->give_up_at;
    changes->complete &= has;
    return has;
}

static void consider(struct changes *changes, int parent, const char *folder, const char *name,
                     enum look look)
{
    struct stat status;
    if (look == LOOK_NONE || text_starts(name, CODE_FILE_PREFIX) || store_made(name) ||
        fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return;
    AUTO_FREE char *path = text_format("%s%s", folder, name);
    int64_t stamp = nanoseconds(status.st_ctim);
    /* Stamps are coarse: one from the end of the previous block can look like this block's. */
    if (!path || (look == LOOK_RECENT &&
                  (stamp < changes->since ||
                   (changes->inotify < 0 &&
                    stamp == json_integer_value(json_object_get(changes->previous, path))))))
        return;
    if (json_object_size(changes->found) < MAX_REPORTED || json_object_get(changes->found, path))
        json_object_set_new_nocheck(changes->found, path, json_integer(stamp));
    else
        changes->complete = false;
}

static bool is_hidden(const char *folder_name)
{
    return *folder_name == '.' || text_equals(folder_name, "__pycache__");
}

static int open_folder(struct changes *changes, const char *folder)
{
    const char *name;
    AUTO_FREE char *inside = text_format("%s.", folder);
    return inside ? folder_open_parent(changes->root, inside, false, &name) : -1;
}

static void watch(struct changes *changes, const char *itself, const char *folder)
{
    if (changes->inotify < 0)
        return;
    char key[KEY_SIZE];
    int number = json_object_size(changes->folders) < MAX_FOLDERS
                     ? inotify_add_watch(changes->inotify, itself, WATCHED_EVENTS)
                     : -1;
    snprintf(key, sizeof key, "%d", number);
    if (number < 0 || json_object_set_new(changes->folders, key, json_string_nocheck(folder)) < 0)
        changes->all_watched = false;
}

static void visit(struct changes *changes, const char *folder, enum look look, json_t *queue)
{
    char itself[32];
    AUTO_CLOSE int fd = open_folder(changes, folder);
    snprintf(itself, sizeof itself, "/proc/self/fd/%d", fd);
    DIR *listing = fd < 0 ? NULL : opendir(itself);
    if (!listing) {
        changes->complete &= errno == ENOENT || errno == ENOTDIR || errno == EACCES;
        return;
    }
    watch(changes, itself, folder);
    for (struct dirent *entry; (entry = readdir(listing)) && has_time(changes);) {
        if (entry->d_type != DT_DIR)
            consider(changes, fd, folder, entry->d_name, look);
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && !is_hidden(entry->d_name) &&
            strlen(folder) < PATH_MAX)
            json_add_raw(queue, "%s%s/", folder, entry->d_name);
    }
    closedir(listing);
}

/* Breadth first: if the tree is too large, the folders near the top matter most. */
static void walk(struct changes *changes, const char *top, enum look look)
{
    json_auto_t *queue = json_array();
    json_add_raw(queue, "%s", top);
    for (size_t i = 0; i < json_array_size(queue) && has_time(changes); i++)
        visit(changes, json_string_value(json_array_get(queue, i)), look, queue);
    changes->all_watched &= has_time(changes);
}

static void take_event(struct changes *changes, const struct inotify_event *event, bool reporting)
{
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "%d", event->wd);
    const char *folder = json_text_or(changes->folders, key, NULL);
    if (event->mask & IN_Q_OVERFLOW) {
        walk(changes, "", reporting ? LOOK_RECENT : LOOK_NONE);
    } else if (event->mask & IN_IGNORED) {
        json_object_del(changes->folders, key);
    } else if (!folder || !event->len) {
        return;
    } else if (event->mask & IN_ISDIR) {
        AUTO_FREE char *path = text_format("%s%s/", folder, event->name);
        if (path && !is_hidden(event->name))
            walk(changes, path, reporting ? LOOK_ALL : LOOK_NONE);
    } else if (reporting && has_time(changes)) {
        AUTO_CLOSE int parent = open_folder(changes, folder);
        /* A file opened for writing may be closed untouched; one written through a map sends no
         * other event. */
        consider(changes, parent, folder, event->name,
                 event->mask & IN_CLOSE_WRITE ? LOOK_RECENT : LOOK_ALL);
    }
}

static void take_events(struct changes *changes, bool reporting)
{
    alignas(struct inotify_event) char events[16 * KIB];
    /* A background writer can keep them coming; the system queues at most 16,384. */
    ssize_t size;
    for (int reads = 0; reads < 512 && (size = read(changes->inotify, events, sizeof events)) > 0;
         reads++) {
        for (char *at = events; at < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)(void *)at;
            take_event(changes, event, reporting);
            at += sizeof *event + event->len;
        }
    }
}

static void open_root(struct changes *changes)
{
    close_descriptor(&changes->root);
    close_descriptor(&changes->inotify);
    json_object_clear(changes->folders);
    folder_make(changes->work_dir, 0777);
    changes->root = open(changes->work_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    changes->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    changes->all_watched = true;
    changes->give_up_at = clock_now() + FIRST_WALK_TIME;
    if (changes->inotify >= 0)
        walk(changes, "", LOOK_NONE);
    if (!json_object_size(changes->folders))
        close_descriptor(&changes->inotify);
}

struct changes *changes_new(const char *work_dir)
{
    AUTO(changes) *changes = malloc(sizeof *changes);
    if (!changes)
        return NULL;
    *changes = (struct changes){.work_dir = strdup(work_dir),
                                .root = -1,
                                .inotify = -1,
                                .folders = json_object(),
                                .found = json_object()};
    if (!changes->work_dir || !changes->folders)
        return NULL;
    open_root(changes);
    return TAKE(changes);
}

void changes_free(struct changes *changes)
{
    if (!changes)
        return;
    free(changes->work_dir);
    close_descriptor(&changes->root);
    close_descriptor(&changes->inotify);
    json_decref(changes->folders);
    json_decref(changes->found);
    json_decref(changes->previous);
    free(changes);
}

void changes_begin(struct changes *changes)
{
    struct stat status;
    if (fstat(changes->root, &status) < 0 || status.st_nlink == 0)
        open_root(changes);
    changes->give_up_at = clock_now() + WALK_TIME;
    if (changes->inotify >= 0)
        take_events(changes, false);
    json_decref(changes->previous);
    changes->previous = changes->found;
    changes->found = json_object();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    changes->since = nanoseconds(now);
    changes->finish_by = NEVER;
}

void changes_hurry(struct changes *changes, int64_t by)
{
    changes->finish_by = by;
}

void changes_finish(struct changes *changes, json_t *result)
{
    int64_t now = clock_now(), left = changes->finish_by - now;
    changes->give_up_at = now + (left > WALK_TIME    ? WALK_TIME
                                 : left > LEAST_TIME ? left
                                                     : LEAST_TIME);
    changes->complete = true;
    if (changes->inotify >= 0) {
        take_events(changes, true);
        changes->complete &= changes->all_watched;
    } else {
        walk(changes, "", LOOK_RECENT);
    }
    AUTO_FREE const char **paths = json_sorted_keys(changes->found);
    json_t *list = json_array();
    changes->complete &= paths != NULL;
    for (size_t i = 0; paths && paths[i]; i++)
        json_array_append_new(list, json_from_bytes(paths[i], strlen(paths[i])));
    json_object_set_new(result, "changed_files", list);
    json_object_set_new(result, "changed_files_complete", json_boolean(changes->complete));
}
