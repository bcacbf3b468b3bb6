#include "supervisor/undo/scan.h"

#include "filetree/noted_path.h"
#include "filetree/own_files.h"
#include "filetree/tree.h"
#include "supervisor/undo/disk.h"
#include "supervisor/undo/report.h"
#include "supervisor/undo/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

/* The failure of a file that has yet to be copied. */
#define NOT_TRIED EINPROGRESS
/* For a file that is written while it is copied. */
#define ATTEMPTS 3
/* SQLite's index of a write-ahead log, which every connection maps. */
#define SHARED_INDEX "-shm"

static struct {
    struct tree *tree;
    unsigned walk;
    /* The history lacks something, for this errno. */
    int failure;
    /* There, a write through a mapping need not move a file's times. */
    bool is_in_memory;

    /* Search trees of paths. Files whose content is compared at each scan: those that are mapped,
     * and those that were at the scan before. */
    void *mapped, *compared;
    /* Those whose state has a failure. */
    void *uncovered;
    size_t uncovered_count;
    /* Whether there is a new one among them; and else the room that is worth another try. */
    bool has_untried;
    uint64_t smallest_uncovered;
    /* By number: the inodes with several names that this scan has found changed. */
    void *linked;
    /* Identities, with a space after each. */
    char ignored[128];
} self;

int scan_open(const char *work_dir)
{
    struct statfs disk;
    self.is_in_memory = statfs(work_dir, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
    return (self.tree = tree_new(work_dir, TREE_WATCHED)) ? 0 : ENOMEM;
}

void scan_ignore(const char *identity)
{
    size_t size = strlen(self.ignored);
    snprintf(self.ignored + size, sizeof self.ignored - size, "%s ", identity);
}

static bool is_ignored(const struct stat *status)
{
    char identity[48];
    snprintf(identity, sizeof identity, FILE_IDENTITY, (uintmax_t)status->st_dev,
             (uintmax_t)status->st_ino);
    return text_among(identity, self.ignored);
}

static bool add_path(void **paths, const char *path)
{
    return noted_add(paths, note_path(0, path, "", ""), noted_by_path);
}

static bool forget_path(void **paths, const char *path)
{
    AUTO_FREE struct noted_path *like = *paths ? note_path(0, path, "", "") : NULL;
    AUTO_FREE struct noted_path *noted = like ? noted_find(like, paths, noted_by_path) : NULL;
    return noted && tdelete(noted, paths, noted_by_path);
}

void scan_set_mapped(const struct packet *request)
{
    tdestroy(TAKE(self.mapped), free);
    for (const char *path = NULL; (path = packet_next_text(request, path));) {
        add_path(&self.mapped, path);
        add_path(&self.compared, path);
    }
}

static void set_state(struct node *node, struct state state)
{
    if (!history_set(node, state))
        self.failure = ENOMEM;
    else if (state.failure)
        self.uncovered_count += add_path(&self.uncovered, node->path);
    else
        self.uncovered_count -= forget_path(&self.uncovered, node->path);
    self.has_untried |= state.failure == NOT_TRIED;
    if (state.kind == ENTRY_FILE && text_ends(node->name, SHARED_INDEX))
        add_path(&self.compared, node->path);
}

static void lose(struct node *node, void *unused)
{
    if (node->state.kind == ENTRY_GONE)
        return;
    history_visit_children(node, lose, unused);
    set_state(node, (struct state){.kind = ENTRY_GONE});
}

static void lose_if_unseen(struct node *node, void *unused)
{
    if (node->walk != self.walk)
        lose(node, unused);
}

static bool has_content_of(const struct spot *spot, const struct state *state)
{
    if (state->kind != spot->entry.kind || !state->copy)
        return false;
    if (state->kind == ENTRY_LINK)
        return text_equals(state->copy->target, spot->target);
    if (state->status.st_size != spot->status.st_size)
        return false;
    struct file_entry opened;
    AUTO_CLOSE int fd = spot_open_file(spot, O_RDONLY);
    AUTO_CLOSE int copy = copy_open(copies_folder(), state->copy->number);
    return entry_of_open_file(fd, &opened) && disk_has_same_content(fd, copy);
}

static struct state state_of(const struct spot *spot)
{
    enum entry_kind kind = spot->entry.kind;
    if (kind == ENTRY_FILE && is_ignored(&spot->status))
        return (struct state){.kind = ENTRY_GONE};
    return (struct state){kind, spot->entry.version, spot->status,
                          .failure = kind == ENTRY_FAILED ? spot->entry.failure : 0};
}

static int by_inode(const void *left, const void *right)
{
    int64_t one = ((const struct noted_path *)left)->number;
    int64_t other = ((const struct noted_path *)right)->number;
    return (one > other) - (one < other);
}

static void look_again(int root, struct node *node)
{
    AUTO_SPOT spot;
    spot_open_to_read(&spot, root, node->path);
    const struct state *old = &node->state;
    struct state state = state_of(&spot);
    bool has_content = state.kind == ENTRY_FILE || state.kind == ENTRY_LINK;
    bool is_same = has_content && has_content_of(&spot, old);
    if (is_same && state.version == old->version)
        return;
    if (is_same)
        state.copy = copy_share(old->copy);
    else if (state.kind == ENTRY_LINK)
        state.copy = copy_of_link(spot.target);
    if (has_content && !state.copy)
        state.failure = NOT_TRIED;
    /* Its other names have changed too, and no event says so. */
    if (old->kind == ENTRY_FILE && (old->status.st_nlink > 1 || state.status.st_nlink > 1))
        noted_add(&self.linked, note_path((int64_t)old->status.st_ino, "", "", ""), by_inode);
    if (state.kind == ENTRY_FILE && state.status.st_nlink > 1)
        noted_add(&self.linked, note_path((int64_t)state.status.st_ino, "", "", ""), by_inode);
    if (state.kind != ENTRY_FOLDER && state.kind != ENTRY_FAILED)
        history_visit_children(node, lose, NULL);
    set_state(node, state);
}

static void look_if_linked(struct node *node, void *root)
{
    const struct noted_path like = {.number = (int64_t)node->state.status.st_ino};
    if (node->state.kind != ENTRY_FILE || !noted_find(&like, &self.linked, by_inode))
        return;
    AUTO_SPOT spot;
    spot_open_to_read(&spot, *(int *)root, node->path);
    if (spot.entry.version != node->state.version)
        look_again(*(int *)root, node);
}

static bool is_own(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return is_own_file(name);
}

static void take_folder(int root, struct node *node)
{
    AUTO_SPOT spot;
    spot_open_to_read(&spot, root, node->path);
    const struct stat *old = &node->state.status;
    if (spot.entry.kind == ENTRY_FOLDER &&
        (node->state.kind != ENTRY_FOLDER || old->st_mode != spot.status.st_mode))
        set_state(node, state_of(&spot));
}

static void take_entry(int root, const struct file_entry *entry, struct buffer *folders)
{
    bool is_gone = entry->kind == ENTRY_GONE;
    if (entry->kind != ENTRY_FOLDER && is_own(entry->path))
        return;
    struct node *node = is_gone ? history_find(entry->path) : history_add(entry->path);
    if (!node) {
        self.failure = is_gone ? self.failure : errno;
        return;
    }
    node->walk = self.walk;
    if (entry->kind == ENTRY_FOLDER) {
        take_folder(root, node);
        buffer_append(folders, &node, sizeof(struct node *));
    } else if (entry->kind == ENTRY_FAILED && entry->version != node->state.version) {
        set_state(node, (struct state){ENTRY_FAILED, entry->version, .failure = entry->failure});
    } else if (entry->version != node->state.version ||
               (self.is_in_memory && node->state.copy && !tree_is_listing(self.tree))) {
        look_again(root, node);
    }
}

/* Gives each path of a search tree, which may change meanwhile, to a loop. */
static struct packet list_paths(const void *paths, size_t most, struct buffer *texts)
{
    noted_list(paths, most, texts);
    return (struct packet){.size = (uint32_t)texts->size, .payload = texts->data};
}

static void compare_mapped(int root)
{
    AUTO_BUFFER texts = BUFFER(GIB);
    const struct packet list = list_paths(self.compared, SIZE_MAX, &texts);
    for (const char *path = NULL; (path = packet_next_text(&list, path));) {
        struct node *node = history_find(path);
        AUTO_FREE struct noted_path *like = note_path(0, path, "", "");
        bool is_file = node && node->state.kind == ENTRY_FILE;
        if (is_file && node->state.copy)
            look_again(root, node);
        if (like && !noted_find(like, &self.mapped, noted_by_path) &&
            !(is_file && text_ends(path, SHARED_INDEX)))
            forget_path(&self.compared, path);
    }
}

int scan_changes(int root)
{
    AUTO_BUFFER folders = BUFFER(GIB);
    tree_begin(self.tree, self.failure ? "" : NULL);
    self.failure = 0;
    self.walk++;
    for (struct file_entry entry; !self.failure && tree_next(self.tree, &entry); report_working())
        take_entry(root, &entry, &folders);
    if (self.failure || folders.failed)
        return self.failure = self.failure ? self.failure : ENOMEM;
    struct node **listed = (struct node **)folders.data;
    for (size_t i = 0; i < folders.size / sizeof(struct node *); i++)
        if (listed[i]->state.kind == ENTRY_FOLDER)
            history_visit_children(listed[i], lose_if_unseen, NULL);
    /* No event tells of the work directory's own mode. */
    if (history_find(""))
        take_folder(root, history_find(""));
    compare_mapped(root);
    if (self.linked)
        history_visit_all(look_if_linked, &root);
    tdestroy(TAKE(self.linked), free);
    return self.failure;
}

void scan_note(int root, struct node *node, struct copy *copy)
{
    AUTO_SPOT spot;
    spot_open_to_read(&spot, root, node->path);
    struct state state = state_of(&spot);
    state.copy = copy_share(copy);
    /* Another program may be writing, so the next scan is to compare them. */
    if (copy)
        state.version = VERSION_FOLDER;
    set_state(node, state);
}

static void copy_file(int root, struct node *node)
{
    AUTO_SPOT spot;
    spot_open_to_read(&spot, root, node->path);
    if (spot.entry.kind != ENTRY_FILE)
        return;
    struct state state = state_of(&spot);
    struct file_entry before;
    AUTO_CLOSE int fd = spot_open_file(&spot, O_RDONLY);
    if (!entry_of_open_file(fd, &before))
        state.failure = before.failure;
    else if (!(state.copy = copy_of_file(fd, before.size)))
        state.failure = errno;
    else if (entry_look(fd, "", NULL).version != state.version)
        state.failure = ESTALE;
    if (state.failure)
        copy_release(TAKE(state.copy));
    set_state(node, state);
}

static int by_size(const void *left, const void *right)
{
    off_t one = (*(struct node *const *)left)->state.status.st_size;
    off_t other = (*(struct node *const *)right)->state.status.st_size;
    return (one > other) - (one < other);
}

/* Small files first, so that the budget covers as many as it can. */
static void copy_uncovered(int root)
{
    AUTO_BUFFER texts = BUFFER(GIB);
    const struct packet list = list_paths(self.uncovered, SIZE_MAX, &texts);
    AUTO_FREE struct node **nodes = calloc(self.uncovered_count + 1, sizeof(struct node *));
    size_t count = 0;
    for (const char *path = NULL; nodes && (path = packet_next_text(&list, path));)
        nodes[count++] = history_find(path);
    if (!nodes)
        return;
    qsort(nodes, count, sizeof(struct node *), by_size);
    self.smallest_uncovered = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct state *state = &nodes[i]->state;
        uint64_t size = (uint64_t)state->status.st_size;
        if (state->kind == ENTRY_FILE)
            steps_make_way_for_copy(size);
        if (state->kind == ENTRY_FILE && size > copies_room())
            state->failure = UNDO_OVER_BUDGET;
        else if (state->kind == ENTRY_FILE)
            copy_file(root, nodes[i]);
        if (state->failure == UNDO_OVER_BUDGET && size < self.smallest_uncovered)
            self.smallest_uncovered = size;
    }
    self.has_untried = false;
}

static void report_uncovered(void)
{
    AUTO_BUFFER texts = BUFFER(PACKET_MAX_SIZE);
    const struct packet list = list_paths(self.uncovered, MAX_FACTS_OF_A_KIND, &texts);
    for (const char *path = NULL; (path = packet_next_text(&list, path));) {
        int failure = history_find(path)->state.failure;
        report_add(FACT_UNCOVERED, failure == NOT_TRIED ? ESTALE : failure, path);
    }
    report_count(FACT_UNCOVERED, self.uncovered_count);
}

/* A scan after the copying shows that all the copies are of one moment, as those of a database and
 * its log must be. With a writer that never rests, the last attempt stands. */
int scan_and_mark(int root, enum period period)
{
    int failure = 0;
    for (int attempt = 0; !failure && attempt < ATTEMPTS; attempt++) {
        if ((failure = scan_changes(root)))
            break;
        outside_find(root, period);
        /* First, to free the copies that are no longer wanted. */
        outside_add_to_marks();
        failure = mark_set("");
        if (failure || !self.uncovered_count ||
            (!self.has_untried &&
             (self.smallest_uncovered == UINT64_MAX || self.smallest_uncovered > copies_room())))
            break;
        copy_uncovered(root);
    }
    /* Again, now that those files have copies. */
    outside_add_to_marks();
    outside_forget();
    if (failure || (failure = self.failure))
        return failure;
    report_uncovered();
    return mark_set("");
}
