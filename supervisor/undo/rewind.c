#include "supervisor/undo/rewind.h"

#include "supervisor/undo/disk.h"
#include "supervisor/undo/report.h"
#include "supervisor/undo/scan.h"
#include "support/text.h"

#include <errno.h>
#include <search.h>

#define CAN_BE_LISTED (S_IRUSR | S_IXUSR)

/* A folder that has been closed to its owner hides what was done in it. */
static bool open_up_folders(int root, const struct mark_of_files *mark)
{
    bool has_opened = false;
    for (const struct saved *saved = mark->saved; saved; saved = saved->next) {
        enum entry_kind kind = saved->node->state.kind;
        if ((kind != ENTRY_FAILED && kind != ENTRY_FOLDER) || saved->state.kind == ENTRY_FAILED)
            continue;
        AUTO_SPOT spot;
        spot_open_to_read(&spot, root, saved->node->path);
        mode_t mode = spot.status.st_mode;
        if (spot.entry.kind == ENTRY_FOLDER && (mode & CAN_BE_LISTED) != CAN_BE_LISTED)
            has_opened |= !spot_set_mode(&spot, mode | CAN_BE_LISTED);
    }
    return has_opened;
}

static const struct state *state_at_mark(const struct node *node)
{
    return node->wanted ? node->wanted : &node->state;
}

static bool has_same_status(const struct stat *one, const struct stat *other)
{
    return one->st_mode == other->st_mode && one->st_size == other->st_size &&
           one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
           one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

static bool is_unchanged(const struct state *then, const struct state *now)
{
    if (then->kind != now->kind)
        return false;
    /* Without a copy, the inode stands for the content; and it tells which names belong together.
     */
    if (then->kind == ENTRY_FILE && (!then->copy || then->status.st_nlink > 1) &&
        then->status.st_ino != now->status.st_ino)
        return false;
    if (then->kind == ENTRY_FILE)
        return (!then->copy || then->copy == now->copy) &&
               has_same_status(&then->status, &now->status);
    return then->kind == ENTRY_GONE ||
           (then->copy == now->copy && then->status.st_mode == now->status.st_mode);
}

/* What is in a folder that could not be read then only seems new. */
static bool was_hidden(const struct node *node)
{
    while ((node = node->parent))
        if (state_at_mark(node)->kind == ENTRY_FAILED)
            return true;
    return false;
}

static int by_inode_at_mark(const void *left, const void *right)
{
    ino_t one = state_at_mark(left)->status.st_ino, other = state_at_mark(right)->status.st_ino;
    return (one > other) - (one < other);
}

static void do_not_free(void *node)
{
    (void)node;
}

/* Search trees of nodes, by the inode that they had at the mark. */
struct inodes {
    /* For each file with several names, the one from which the others can be linked. */
    void *linked;
    void *uncovered;
};

static void note_if_still_linked(struct node *node, void *data)
{
    const struct state *then = state_at_mark(node);
    if (then->kind == ENTRY_FILE && then->status.st_nlink > 1 && is_unchanged(then, &node->state))
        tsearch(node, &((struct inodes *)data)->linked, by_inode_at_mark);
}

static bool is_renamed_without_copy(const struct inodes *inodes, const struct node *node)
{
    struct node **found =
        tfind(&(struct node){.state = node->state}, &inodes->uncovered, by_inode_at_mark);
    return node->state.kind == ENTRY_FILE && found &&
           has_same_status(&state_at_mark(*found)->status, &node->state.status);
}

static void fill_in(struct step *step, struct inodes *inodes)
{
    struct node *node = history_find(step->path);
    const struct state *then = node->wanted;
    *step = (struct step){then->kind,    then->status, then->copy ? then->copy->number : 0,
                          then->failure, node->path,   then->copy ? then->copy->target : ""};
    if (then->failure == EINPROGRESS)
        step->failure = ESTALE;
    if (then->kind == ENTRY_GONE && is_renamed_without_copy(inodes, node))
        step->failure = UNDO_ONLY_COPY;
    if (then->kind != ENTRY_FILE || then->status.st_nlink < 2 || step->failure)
        return;
    struct node **first = tsearch(node, &inodes->linked, by_inode_at_mark);
    if (first && *first != node)
        step->other = (*first)->path;
}

static int make_steps(struct plan *plan, const struct mark_of_files *mark)
{
    size_t most = 1;
    for (const struct saved *saved = mark->saved; saved; saved = saved->next, most++)
        saved->node->wanted = &saved->state;
    if (!(plan->steps = calloc(most, sizeof *plan->steps)))
        return ENOMEM;
    struct inodes inodes = {0};
    bool has_linked = false;
    for (const struct saved *saved = mark->saved; saved; saved = saved->next) {
        const struct state *then = &saved->state;
        if (is_unchanged(then, &saved->node->state) || was_hidden(saved->node))
            continue;
        plan->steps[plan->count++].path = saved->node->path;
        has_linked |= then->kind == ENTRY_FILE && then->status.st_nlink > 1;
        if (then->kind == ENTRY_FILE && !then->copy)
            tsearch(saved->node, &inodes.uncovered, by_inode_at_mark);
    }
    if (has_linked)
        history_visit_all(note_if_still_linked, &inodes);
    qsort(plan->steps, plan->count, sizeof *plan->steps, plan_compare_paths);
    for (size_t i = 0; i < plan->count; i++)
        fill_in(&plan->steps[i], &inodes);
    tdestroy(inodes.linked, do_not_free);
    tdestroy(inodes.uncovered, do_not_free);
    return 0;
}

static void note_steps(const struct plan *plan)
{
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        struct node *node = history_find(step->path);
        if (!step->failure)
            scan_note(plan->root, node, node->wanted->copy);
    }
}

/* The mark keeps only what is still to be put back, or to be told of. */
static void settle(struct mark_of_files *mark)
{
    for (struct saved **saved = &mark->saved; *saved;) {
        (*saved)->node->wanted = NULL;
        if (!(*saved)->is_from_outside && is_unchanged(&(*saved)->state, &(*saved)->node->state))
            mark_drop(mark, saved);
        else
            saved = &(*saved)->next;
    }
}

int rewind_to(const char *label, struct plan plan)
{
    struct mark_of_files *mark = mark_find(label);
    if (!mark)
        return UNDO_NO_MARK;
    /* It must not give way while it is in use. */
    bool is_step = mark->is_step;
    mark->is_step = false;
    struct stat top;
    if (fstat(plan.root, &top) == 0 && (top.st_mode & CAN_BE_LISTED) != CAN_BE_LISTED)
        disk_set_mode(plan.root, top.st_mode | CAN_BE_LISTED);
    int failure = scan_changes(plan.root);
    while (!failure && open_up_folders(plan.root, mark))
        failure = scan_changes(plan.root);
    if (!failure) {
        outside_find(plan.root, *label ? BETWEEN_BLOCKS : DURING_BLOCK);
        outside_add_to_marks();
        outside_report(mark);
        failure = make_steps(&plan, mark);
    }
    if (!failure && plan.count && !(failure = plan_carry_out(&plan)))
        note_steps(&plan);
    free(plan.steps);
    settle(mark);
    mark->is_step = is_step;
    /* What a rollback has written is nobody's change. */
    if (*label && mark_find(""))
        mark_set("");
    return failure;
}

static void drop_hidden_steps(struct plan *plan, const char *work_dir,
                              const struct file_rules *rules)
{
    size_t count = 0;
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        AUTO_FREE char *path = text_format("%s/%s", work_dir, step->path);
        if (step->kind == ENTRY_GONE || (path && file_rules_access(rules, path) != ACCESS_NONE))
            plan->steps[count++] = *step;
    }
    plan->count = count;
}

int rewind_copy_to(const char *label, int root, const char *work_dir,
                   const struct file_rules *rules, struct plan copy)
{
    struct mark_of_files *mark = mark_find(label);
    int failure = mark ? scan_changes(root) : UNDO_NO_MARK;
    if (failure || mark->is_spoilt)
        return failure ? failure : UNDO_NO_MARK;
    outside_find(root, BETWEEN_BLOCKS);
    outside_add_to_marks();
    if (!(failure = make_steps(&copy, mark))) {
        drop_hidden_steps(&copy, work_dir, rules);
        failure = plan_carry_out(&copy);
    }
    free(copy.steps);
    settle(mark);
    return failure;
}
