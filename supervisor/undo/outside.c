#include "supervisor/undo/outside.h"

#include "filetree/noted_path.h"
#include "supervisor/undo/disk.h"
#include "supervisor/undo/groups.h"
#include "supervisor/undo/report.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

/* A node whose `found_in` is this has been found. */
static unsigned search = 1;

static bool has_changed(const struct saved *saved)
{
    const struct state *then = &saved->state, *now = &saved->node->state;
    if (then->kind != now->kind || then->status.st_mode != now->status.st_mode)
        return true;
    return then->copy ? then->copy != now->copy : then->version != now->version;
}

/* The folder of the repository that a node is in, else NULL. */
static struct node *repository_of(struct node *node)
{
    size_t size = repository_size(node->path);
    while (size && node->path[size])
        node = node->parent;
    return size ? node : NULL;
}

static bool has_file(const struct node *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder->path, name);
    const struct node *node = path ? history_find(path) : NULL;
    return node && node->state.kind == ENTRY_FILE;
}

/* What has been done to a Git repository during a block. */
enum {
    IS_NEW = 1 << 0,
    HAS_GAINED_HISTORY = 1 << 1,
    HAS_LOST_OBJECTS = 1 << 2,
    HAS_OTHER_SETTINGS = 1 << 3,
};

static unsigned sign_of(const struct saved *saved, const struct node *repository)
{
    const char *path = saved->node->path + strlen(repository->path);
    bool was_file = saved->state.kind == ENTRY_FILE,
         is_file = saved->node->state.kind == ENTRY_FILE;
    if (!*path)
        return saved->state.kind == ENTRY_FOLDER ? 0 : IS_NEW;
    if (text_equals(path, "/config"))
        return HAS_OTHER_SETTINGS;
    if (strstr(path, "/objects/") && was_file != is_file)
        return is_file ? HAS_GAINED_HISTORY : HAS_LOST_OBJECTS;
    bool has_grown = !was_file || saved->node->state.status.st_size > saved->state.status.st_size;
    bool is_history = strstr(path, "/logs/") || strstr(path, "/refs/");
    return is_history && is_file && has_grown ? HAS_GAINED_HISTORY : 0;
}

/* Nothing tells who made a commit while a block ran, so it stays. But a repository that the block
 * has made, damaged or replaced is undone like any folder. */
static bool has_new_history(const struct node *repository)
{
    unsigned signs = repository->signs;
    bool is_replaced = (signs & HAS_LOST_OBJECTS) && (signs & HAS_OTHER_SETTINGS);
    return (signs & HAS_GAINED_HISTORY) && !(signs & IS_NEW) && !is_replaced &&
           has_file(repository, "HEAD");
}

static void find_commits(const struct mark_of_files *mark)
{
    struct node *repository;
    for (const struct saved *saved = mark->saved; saved; saved = saved->next)
        if ((repository = repository_of(saved->node)))
            repository->signs = 0;
    for (const struct saved *saved = mark->saved; saved; saved = saved->next)
        if (has_changed(saved) && (repository = repository_of(saved->node)))
            repository->signs |= sign_of(saved, repository);
    for (const struct saved *saved = mark->saved; saved; saved = saved->next)
        if ((repository = repository_of(saved->node)) && has_new_history(repository))
            repository->found_in = search;
}

struct writer_search {
    int root;
    bool has_found;
};

/* Linux refuses a lease for reading on a file that is open or mapped for writing. */
static void look_for_writer(const char *path, void *data)
{
    struct writer_search *writers = data;
    const struct node *node = history_find(path);
    if (!node || !node->was_changed_by_block || node->state.kind != ENTRY_FILE)
        return;
    AUTO_SPOT spot;
    spot_open_to_read(&spot, writers->root, path);
    AUTO_CLOSE int fd = spot_open_file(&spot, O_RDONLY);
    writers->has_found |= fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

/* A block's log or database, which its thread or process goes on writing, is still the block's. */
static bool is_still_written_by_block(int root, const struct node *node)
{
    struct writer_search writers = {root};
    database_visit(node->path, look_for_writer, &writers);
    return writers.has_found;
}

static void find_path(const char *path, void *unused)
{
    (void)unused;
    struct node *node = history_find(path);
    if (node)
        node->found_in = search;
}

static void find_change(int root, struct node *node)
{
    struct node *repository = repository_of(node);
    if (repository)
        repository->found_in = search;
    else if (is_still_written_by_block(root, node))
        return;
    else
        database_visit(node->path, find_path, NULL);
    if (node->state.kind != ENTRY_GONE)
        while ((node = node->parent))
            node->needed_in = search;
}

void outside_find(int root, enum period period)
{
    const struct mark_of_files *mark = mark_find("");
    if (!mark)
        return;
    for (const struct saved *saved = mark->saved; saved; saved = saved->next) {
        if (!has_changed(saved))
            continue;
        if (period == BETWEEN_BLOCKS)
            find_change(root, saved->node);
        else
            saved->node->was_changed_by_block = true;
    }
    if (period == DURING_BLOCK)
        find_commits(mark);
}

static bool is_found(const struct saved *saved)
{
    struct node *node = saved->node;
    const struct node *repository = repository_of(node);
    if (node->found_in == search || (repository && repository->found_in == search))
        return true;
    /* A block's folder stays for what else is in it, and nothing goes back into one that is gone.
     */
    if (node->needed_in == search && saved->state.kind != ENTRY_FOLDER)
        return true;
    while ((node = node->parent))
        if (node->found_in == search && node->state.kind != ENTRY_FOLDER)
            return true;
    return false;
}

static void add_to_mark(struct mark_of_files *mark)
{
    for (struct saved **at = &mark->saved; *at;) {
        struct saved *saved = *at;
        if (is_found(saved)) {
            if (!saved->is_from_outside)
                saved->was_absent = saved->state.kind == ENTRY_GONE;
            saved->is_from_outside |= has_changed(saved);
            copy_release(saved->state.copy);
            saved->state = saved->node->state;
            copy_share(saved->state.copy);
        }
        /* Such as an editor's lock file, which came and went. */
        if (saved->was_absent && saved->state.kind == ENTRY_GONE &&
            saved->node->state.kind == ENTRY_GONE)
            mark_drop(mark, at);
        else
            at = &saved->next;
    }
}

void outside_add_to_marks(void)
{
    for (struct mark_of_files *mark = NULL; (mark = mark_next(mark));)
        add_to_mark(mark);
}

void outside_forget(void)
{
    search++;
}

void outside_report(const struct mark_of_files *mark)
{
    void *paths = NULL;
    for (const struct saved *saved = mark->saved; saved; saved = saved->next) {
        const struct node *repository = repository_of(saved->node);
        const char *path = (repository ? repository : saved->node)->path;
        if (saved->is_from_outside)
            noted_add(&paths, note_path(0, path, "", ""), noted_by_path);
    }
    AUTO_BUFFER texts = BUFFER(GIB);
    noted_list(paths, SIZE_MAX, &texts);
    for (size_t at = 0; at < texts.size; at += strlen(texts.data + at) + 1)
        report_add(FACT_SPARED, 0, texts.data + at);
    tdestroy(paths, free);
}
