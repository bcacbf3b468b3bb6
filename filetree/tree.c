#include "filetree/tree.h"

#include "filetree/folder_watch.h"
#include "filetree/noted_path.h"
#include "filetree/own_files.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* A file that is written through a map sends no event but that of its closing. */
#define WATCHED_EVENTS                                                                             \
    (IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_EXCL_UNLINK)

struct tree {
    char *root_path;
    int root;
    enum tree_use use;
    struct folder_watch watch;
    /* A search tree of the paths that the latest events have named. */
    void *planned;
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
    *tree =
        (struct tree){.root_path = strdup(root), .root = -1, .use = use, .watch = NO_FOLDER_WATCH};
    if (use == TREE_WATCHED)
        folder_watch_open(&tree->watch);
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
    folder_watch_close(&tree->watch);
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

static void take_event(void *data, const char *folder, const char *name)
{
    struct tree *tree = data;
    if (is_passing_file(name))
        return;
    join(tree, folder, name);
    AUTO_FREE struct noted_path *path = note_path(0, tree->path, "", "");
    if (path && noted_find(path, &tree->planned, noted_by_path))
        return;
    plan_visit(tree, tree->path);
    noted_add(&tree->planned, TAKE(path), noted_by_path);
}

static bool has_same_root(const struct tree *tree)
{
    struct stat held, named;
    return fstat(tree->root, &held) == 0 && stat(tree->root_path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

bool tree_is_quiet(const struct tree *tree)
{
    return tree->keeps_track && !tree->queue && folder_watch_is_quiet(&tree->watch) &&
           has_same_root(tree);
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
    if (!folder_watch_take_waiting(&tree->watch, take_event, tree))
        tree->keeps_track = false;
    tdestroy(TAKE(tree->planned), free);
    if (!path && tree->keeps_track)
        return;
    end_walk(tree);
    tree->keeps_track = tree->watch.fd >= 0;
    plan_visit(tree, path ? path : "");
}

static void watch(struct tree *tree, int folder)
{
    char itself[32];
    snprintf(itself, sizeof itself, "/proc/self/fd/%d", folder);
    tree->keeps_track &= folder_watch_add(&tree->watch, itself, tree->path, WATCHED_EVENTS);
}

/* Returns an errno. The watch comes before the reading, so that nothing falls between them. */
static int enter(struct tree *tree, int parent, const char *name)
{
    if (strlen(tree->path) + NAME_MAX + 2 > PATH_MAX)
        return ENAMETOOLONG;
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || !(tree->listing = fdopendir(folder)))
        return errno;
    if (tree->watch.fd >= 0)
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
