#include "supervisor/common/tree.h"

#include "supervisor/common/noted_path.h"
#include "supervisor/common/own_files.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* A file that is written through a map sends no event but that of its closing. */
#define WATCHED_EVENTS                                                                             \
    (IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_EXCL_UNLINK)

struct tree {
    char *root_path;
    int root;
    enum tree_use use;
    /* -1 where there is none. */
    int inotify;
    /* A search tree, by watch descriptor. */
    void *folders;
    /* Each folder is watched, and no event was lost. */
    bool keeps_track;

    /* Paths to visit. The first is a folder that is being read, if `listing` is set. */
    struct noted_path *queue, *queue_last;
    DIR *listing;
    char path[PATH_MAX];
    char target[PATH_MAX];
};

struct tree *tree_new(const char *root, enum tree_use use)
{
    AUTO(tree) *tree = malloc(sizeof *tree);
    if (!tree)
        return NULL;
    *tree = (struct tree){.root_path = strdup(root), .root = -1, .use = use, .inotify = -1};
    if (use == TREE_WATCHED)
        tree->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    return tree->root_path ? TAKE(tree) : NULL;
}

static void end_visit(struct tree *tree)
{
    AUTO_FREE struct noted_path *visit = tree->queue;
    tree->queue = visit->next;
    if (tree->listing)
        closedir(TAKE(tree->listing));
}

static void end_walk(struct tree *tree)
{
    while (tree->queue)
        end_visit(tree);
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    end_walk(tree);
    tdestroy(tree->folders, free);
    close_descriptor(&tree->inotify);
    close_descriptor(&tree->root);
    free(tree->root_path);
    free(tree);
}

static bool plan_visit(struct tree *tree, const char *path)
{
    struct noted_path *visit = note_path(0, path, "", "");
    if (visit) {
        *(tree->queue ? &tree->queue_last->next : &tree->queue) = visit;
        tree->queue_last = visit;
    }
    tree->keeps_track &= visit != NULL;
    return visit;
}

static void join(struct tree *tree, const char *folder, const char *name)
{
    snprintf(tree->path, sizeof tree->path, "%s%s%s", folder, *folder ? "/" : "", name);
}

static void take_event(struct tree *tree, const struct inotify_event *event, void **planned)
{
    const struct noted_path *folder = noted_with_number(&tree->folders, event->wd);
    if (event->mask & IN_Q_OVERFLOW) {
        tree->keeps_track = false;
    } else if (event->mask & IN_IGNORED) {
        noted_forget_number(&tree->folders, event->wd);
    } else if (folder && event->len && !is_passing_file(event->name)) {
        join(tree, folder->path, event->name);
        AUTO_FREE struct noted_path *path = note_path(0, tree->path, "", "");
        if (path && noted_find(path, planned, noted_by_path))
            return;
        plan_visit(tree, tree->path);
        if (path)
            noted_add(planned, TAKE(path), noted_by_path);
    }
}

/* Only those that wait now: a background writer could keep them coming. */
static void take_events(struct tree *tree)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    void *planned = NULL;
    int waiting = 0;
    ioctl(tree->inotify, FIONREAD, &waiting);
    for (ssize_t size; waiting > 0 && (size = read(tree->inotify, events, sizeof events)) > 0;) {
        waiting -= (int)size;
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (void *)(events + at);
            take_event(tree, event, &planned);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    tdestroy(planned, free);
}

static bool has_same_root(const struct tree *tree)
{
    struct stat held, named;
    return fstat(tree->root, &held) == 0 && stat(tree->root_path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

bool tree_is_quiet(const struct tree *tree)
{
    int waiting;
    return tree->keeps_track && !tree->queue && ioctl(tree->inotify, FIONREAD, &waiting) == 0 &&
           !waiting && has_same_root(tree);
}

bool tree_is_listing(const struct tree *tree)
{
    return tree->listing;
}

void tree_begin(struct tree *tree, const char *path)
{
    if (!has_same_root(tree)) {
        close_descriptor(&tree->root);
        folder_make(tree->root_path, 0777);
        tree->root = open(tree->root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        tree->keeps_track = false;
    }
    tree->keeps_track &= !tree->queue;
    take_events(tree);
    if (!path && tree->keeps_track)
        return;
    end_walk(tree);
    tree->keeps_track = tree->inotify >= 0;
    plan_visit(tree, path ? path : "");
}

static void watch(struct tree *tree, int folder)
{
    char itself[32];
    snprintf(itself, sizeof itself, "/proc/self/fd/%d", folder);
    int number = inotify_add_watch(tree->inotify, itself, WATCHED_EVENTS);
    /* A folder that was renamed keeps its number. */
    noted_forget_number(&tree->folders, number);
    tree->keeps_track &=
        number >= 0 &&
        noted_add(&tree->folders, note_path(number, tree->path, "", ""), noted_by_number);
}

/* Returns an errno. The watch comes before the reading, so that nothing falls between them. */
static int enter(struct tree *tree, int parent, const char *name)
{
    if (strlen(tree->path) + NAME_MAX + 2 > PATH_MAX)
        return ENAMETOOLONG;
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || !(tree->listing = fdopendir(folder)))
        return errno;
    if (tree->inotify >= 0)
        watch(tree, folder);
    take_descriptor(&folder);
    return 0;
}

static struct file_entry begin_visit(struct tree *tree)
{
    const char *name;
    join(tree, "", tree->queue->path);
    AUTO_CLOSE int parent =
        folder_open_parent(tree->root, *tree->path ? tree->path : ".", false, &name);
    struct file_entry entry =
        parent < 0 ? entry_of_failure("", errno) : entry_look(parent, name, tree->target);
    int failure = entry.kind == ENTRY_FOLDER ? enter(tree, parent, name) : 0;
    if (!tree->listing)
        end_visit(tree);
    return failure ? entry_of_failure("", failure) : entry;
}

/* False if it has nothing to give yet. */
static bool continue_visit(struct tree *tree, struct file_entry *entry)
{
    errno = 0;
    const struct dirent *item = readdir(tree->listing);
    if (!item) {
        *entry = entry_of_failure("", errno);
        join(tree, "", tree->queue->path);
        end_visit(tree);
        return entry->failure;
    }
    const char *name = item->d_name;
    if (text_equals(name, ".") || text_equals(name, "..") || is_passing_file(name))
        return false;
    join(tree, tree->queue->path, name);
    *entry = entry_look(dirfd(tree->listing), name, tree->target);
    if (entry->kind != ENTRY_FOLDER || (tree->use == TREE_LISTED && is_hidden_folder(name)))
        return true;
    *entry = entry_of_failure("", ENOMEM);
    return !plan_visit(tree, tree->path);
}

bool tree_next(struct tree *tree, struct file_entry *entry)
{
    while (tree->queue) {
        if (!tree->listing)
            *entry = begin_visit(tree);
        else if (!continue_visit(tree, entry))
            continue;
        entry->path = tree->path;
        return true;
    }
    return false;
}
