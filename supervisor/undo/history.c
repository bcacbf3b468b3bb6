#include "supervisor/undo/history.h"

#include "stream/undo_messages.h"
#include "support/text.h"

#include <errno.h>
#include <search.h>

/* One for each bit of `saved_in`. */
#define MAX_MARKS 128
/* The newest step's mark may have this many states, the one before half as many, and so on. */
#define MOST_SAVED_FOR_STEP 100000

static struct node *root;
static size_t node_count;
/* Those without a label are free. */
static struct mark_of_files marks[MAX_MARKS];

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct node *)left)->name, ((const struct node *)right)->name);
}

static struct node *node_new(struct node *parent, const char *path, size_t size)
{
    errno = UNDO_TOO_MANY;
    struct node *node = node_count <= MAX_UNDO_ENTRIES ? calloc(1, sizeof *node + size + 1) : NULL;
    if (!node)
        return NULL;
    memcpy(node->path, path, size);
    const char *slash = strrchr(node->path, '/');
    node->name = slash ? slash + 1 : node->path;
    node->parent = parent;
    if (parent && !tsearch(node, &parent->children, by_name)) {
        free(node);
        return NULL;
    }
    node_count++;
    return node;
}

static struct node *descend(const char *path, bool adds)
{
    if (!root)
        root = node_new(NULL, "", 0);
    struct node *node = root;
    for (const char *part = path; node && *part;) {
        char name[NAME_MAX + 1] = "";
        size_t size = strcspn(part, "/");
        memcpy(name, part, size < NAME_MAX ? size : NAME_MAX);
        struct node **found = tfind(&(struct node){.name = name}, &node->children, by_name);
        node = found ? *found : adds ? node_new(node, path, (size_t)(part - path) + size) : NULL;
        part += size + (part[size] == '/');
    }
    return node;
}

struct node *history_add(const char *path)
{
    return descend(path, true);
}

struct node *history_find(const char *path)
{
    return descend(path, false);
}

bool history_set(struct node *node, struct state state)
{
    for (struct mark_of_files *mark = marks; mark < marks + COUNT(marks); mark++) {
        if (!mark->label || node->saved_in & mark->bit)
            continue;
        mark->is_spoilt |=
            mark->is_step && mark->saved_count >= MOST_SAVED_FOR_STEP / (mark->later_steps + 1);
        if (mark->is_spoilt)
            continue;
        struct saved *saved = malloc(sizeof *saved);
        if (!saved) {
            copy_release(state.copy);
            return false;
        }
        *saved = (struct saved){mark->saved, node, node->state};
        copy_share(node->state.copy);
        mark->saved = saved;
        mark->saved_count++;
        node->saved_in |= mark->bit;
    }
    copy_release(node->state.copy);
    node->state = state;
    return true;
}

struct visit {
    void (*visit)(struct node *node, void *data);
    void *data;
};

static void visit_one(const void *item, VISIT order, void *data)
{
    const struct visit *visit = data;
    if (order == postorder || order == leaf)
        visit->visit(*(struct node *const *)item, visit->data);
}

void history_visit_children(struct node *folder, void (*visit)(struct node *node, void *data),
                            void *data)
{
    twalk_r(folder->children, visit_one, &(struct visit){visit, data});
}

static void visit_with_children(struct node *node, void *data)
{
    const struct visit *visit = data;
    visit->visit(node, visit->data);
    history_visit_children(node, visit_with_children, data);
}

void history_visit_all(void (*visit)(struct node *node, void *data), void *data)
{
    if (root)
        visit_with_children(root, &(struct visit){visit, data});
}

static void prune(struct node *node)
{
    while (node->parent && node->state.kind == ENTRY_GONE && !node->saved_in && !node->children) {
        struct node *parent = node->parent;
        tdelete(node, &parent->children, by_name);
        free(node);
        node_count--;
        node = parent;
    }
}

void mark_drop(struct mark_of_files *mark, struct saved **saved)
{
    AUTO_FREE struct saved *dropped = *saved;
    *saved = dropped->next;
    mark->saved_count--;
    copy_release(dropped->state.copy);
    dropped->node->saved_in &= ~mark->bit;
    prune(dropped->node);
}

static void empty(struct mark_of_files *mark)
{
    while (mark->saved)
        mark_drop(mark, &mark->saved);
}

struct mark_of_files *mark_find(const char *label)
{
    for (size_t i = 0; i < COUNT(marks); i++)
        if (text_equals(marks[i].label, label))
            return &marks[i];
    return NULL;
}

struct mark_of_files *mark_next(struct mark_of_files *mark)
{
    for (mark = mark ? mark + 1 : marks; mark < marks + COUNT(marks); mark++)
        if (mark->label)
            return mark;
    return NULL;
}

static struct mark_of_files *mark_add(const char *label)
{
    size_t place = 0;
    while (place < COUNT(marks) && marks[place].label)
        place++;
    char *own = place < COUNT(marks) ? strdup(label) : NULL;
    if (!own)
        return NULL;
    bool is_step = *label == STEP_LABEL_START;
    for (struct mark_of_files *other = NULL; is_step && (other = mark_next(other));)
        other->later_steps++;
    marks[place] =
        (struct mark_of_files){.label = own, .bit = (__uint128_t)1 << place, .is_step = is_step};
    return &marks[place];
}

int mark_set(const char *label)
{
    struct mark_of_files *mark = mark_find(label);
    if (!mark && !(mark = mark_add(label)))
        return ENOMEM;
    empty(mark);
    return 0;
}

static void forget(struct mark_of_files *mark)
{
    empty(mark);
    free(TAKE(mark->label));
    for (struct mark_of_files *other = NULL; mark->is_step && (other = mark_next(other));)
        other->later_steps -= other->later_steps > mark->later_steps;
}

void mark_forget(const char *label)
{
    struct mark_of_files *mark = label ? mark_find(label) : NULL;
    if (mark)
        forget(mark);
    for (mark = NULL; !label && (mark = mark_next(mark));)
        if (*mark->label)
            forget(mark);
}
