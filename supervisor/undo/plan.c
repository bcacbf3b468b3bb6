#include "supervisor/undo/plan.h"

#include "supervisor/undo/copies.h"
#include "supervisor/undo/disk.h"
#include "supervisor/undo/displaced.h"
#include "supervisor/undo/groups.h"
#include "supervisor/undo/journal.h"
#include "supervisor/undo/report.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>

int plan_compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct step *)left)->path, ((const struct step *)right)->path);
}

static bool has_wanted_content(const struct plan *plan, const struct step *step,
                               const struct spot *spot)
{
    if (step->kind != spot->entry.kind)
        return false;
    if (step->kind == ENTRY_LINK)
        return text_equals(step->other, spot->target);
    if (step->kind != ENTRY_FILE)
        return (step->status.st_mode & S_IFMT) == (spot->status.st_mode & S_IFMT);
    if (step->status.st_size != spot->status.st_size)
        return false;
    AUTO_CLOSE int fd = spot_open_file(spot, O_RDONLY);
    AUTO_CLOSE int copy = copy_open(plan->store, step->copy);
    return disk_has_same_content(fd, copy);
}

static bool is_same_file(const struct step *step, const struct spot *spot)
{
    return step->kind == ENTRY_FILE && spot->entry.kind == ENTRY_FILE &&
           step->status.st_ino == spot->status.st_ino;
}

/* A file keeps its inode if it can, for those who have it open or mapped. But one that has gained a
 * name may be a file outside the work directory too. */
static bool can_stay(const struct step *step, const struct spot *spot)
{
    if (spot->entry.kind != ENTRY_FILE)
        return step->has_content;
    if (is_same_file(step, spot))
        return spot->status.st_nlink <= step->status.st_nlink;
    return step->has_content && spot->status.st_nlink == 1;
}

/* Called again before each change, since an editor may save at any moment. */
static int make_safe(const struct plan *plan, struct step *step, struct spot *spot)
{
    enum entry_kind kind = spot->entry.kind;
    if (kind == ENTRY_FAILED)
        return spot->entry.failure;
    if (kind != ENTRY_GONE && kind != ENTRY_FOLDER && spot->entry.version == step->kept_version)
        return 0;
    step->has_content = has_wanted_content(plan, step, spot);
    step->kept_version = spot->entry.version;
    if (step->has_content || !plan->kept_dir || (kind != ENTRY_FILE && kind != ENTRY_LINK))
        return 0;
    int failure = displaced_keep(plan->kept_dir, step->path, spot, !is_same_file(step, spot));
    nlink_t names = spot->status.st_nlink;
    spot_look_again(spot);
    if (spot->status.st_nlink > names)
        step->kept_version = spot->entry.version;
    return failure;
}

static int clear(const struct plan *plan, struct step *step, struct spot *spot)
{
    int failure = make_safe(plan, step, spot);
    if (failure || spot->entry.kind == ENTRY_GONE || can_stay(step, spot))
        return failure;
    /* Its further names may be among those that are about to go. */
    if (is_same_file(step, spot))
        return 0;
    if (unlinkat(spot->folder, spot->name, spot->entry.kind == ENTRY_FOLDER ? AT_REMOVEDIR : 0) < 0)
        return errno;
    step->has_changed = true;
    return 0;
}

static bool link_to_other_name(const struct plan *plan, const struct step *step, struct spot *spot)
{
    AUTO_SPOT other;
    spot_open_to_read(&other, plan->root, step->other);
    if (!has_wanted_content(plan, step, &other))
        return false;
    if (spot->entry.kind == ENTRY_FILE && spot->status.st_ino == other.status.st_ino)
        return true;
    unlinkat(spot->folder, spot->name, 0);
    spot_look_again(spot);
    return linkat(other.folder, other.name, spot->folder, spot->name, 0) == 0;
}

static int put_file(const struct plan *plan, struct step *step, struct spot *spot)
{
    AUTO_CLOSE int copy = copy_open(plan->store, step->copy);
    if (copy < 0)
        return errno;
    if (*step->other && link_to_other_name(plan, step, spot))
        return 0;
    AUTO_CLOSE int fd =
        can_stay(step, spot) ? spot_force_open_file(spot, step->has_content ? O_PATH : O_RDWR) : -1;
    int failure = 0;
    if (fd >= 0) {
        failure = step->has_content ? 0 : disk_overwrite(copy, fd);
    } else if (unlinkat(spot->folder, spot->name, 0) < 0 && errno != ENOENT) {
        return errno;
    } else {
        fd = openat(spot->folder, spot->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        failure = fd < 0 ? errno : disk_reflink(copy, fd) ? 0 : disk_copy(copy, fd);
    }
    return failure ? failure : disk_set_status(fd, &step->status);
}

static int put(const struct plan *plan, struct step *step, struct spot *spot)
{
    if (step->kind == ENTRY_GONE)
        return 0;
    int failure = spot->folder < 0 ? spot->entry.failure : make_safe(plan, step, spot);
    if (failure)
        return failure;
    step->has_changed = true;
    if (step->kind == ENTRY_FILE)
        return put_file(plan, step, spot);
    if (step->has_content)
        return 0;
    errno = ENXIO;
    int made = step->kind == ENTRY_FOLDER       ? mkdirat(spot->folder, spot->name, 0700)
               : step->kind == ENTRY_LINK       ? symlinkat(step->other, spot->folder, spot->name)
               : S_ISFIFO(step->status.st_mode) ? mkfifoat(spot->folder, spot->name, 0600)
                                                : -1;
    return made < 0 ? errno : 0;
}

static int set_mode(const struct plan *plan, struct step *step, struct spot *spot)
{
    (void)plan;
    if (step->kind != ENTRY_FOLDER && step->kind != ENTRY_OTHER)
        return 0;
    AUTO_CLOSE int fd = spot->entry.kind == step->kind ? spot_open_file(spot, O_PATH) : -1;
    return fd < 0 ? ESTALE : disk_set_status(fd, &step->status);
}

enum order {
    FOLDERS_FIRST,
    FOLDERS_LAST
};

static void pass(const struct plan *plan, enum order order,
                 int (*act)(const struct plan *plan, struct step *step, struct spot *spot))
{
    for (size_t i = 0; i < plan->count; i++) {
        struct step *step = &plan->steps[order == FOLDERS_FIRST ? i : plan->count - 1 - i];
        if (step->failure)
            continue;
        AUTO_SPOT spot;
        spot_open(&spot, plan->root, step->path);
        step->failure = act(plan, step, &spot);
    }
}

static struct step *find_step(const struct plan *plan, const char *path)
{
    return bsearch(&(struct step){.path = path}, plan->steps, plan->count, sizeof *plan->steps,
                   plan_compare_paths);
}

static void leave_with_database(const char *path, void *plan)
{
    struct step *step = find_step(plan, path);
    if (step && !step->failure)
        step->failure = UNDO_WITH_DATABASE;
}

static void leave_repository(const struct plan *plan, const char *path, size_t size)
{
    AUTO_FREE char *folder = strndup(path, size);
    AUTO_SPOT spot;
    spot_open_to_read(&spot, plan->root, folder ? folder : "");
    /* Of one that is gone, a part is better than nothing. */
    if (spot.entry.kind != ENTRY_FOLDER)
        return;
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++)
        if (!step->failure && strncmp(step->path, path, size) == 0 &&
            repository_size(step->path) == size)
            step->failure = UNDO_WITH_REPOSITORY;
}

/* A database with the log of another moment is corrupt, as is a repository with such objects. */
static void leave_groups_whole(struct plan *plan)
{
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (!step->failure || step->failure == UNDO_WITH_REPOSITORY)
            continue;
        size_t size = repository_size(step->path);
        if (size)
            leave_repository(plan, step->path, size);
        database_visit(step->path, leave_with_database, plan);
    }
}

static void finish(struct plan *plan)
{
    leave_groups_whole(plan);
    pass(plan, FOLDERS_FIRST, make_safe);
    leave_groups_whole(plan);
    pass(plan, FOLDERS_LAST, clear);
    pass(plan, FOLDERS_FIRST, put);
    pass(plan, FOLDERS_LAST, set_mode);
    journal_remove(plan->store);
    if (plan->kept_dir && access(plan->kept_dir, F_OK) == 0)
        report_add(FACT_KEPT, 0, basename(plan->kept_dir));
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->failure)
            report_add(FACT_LEFT, step->failure, step->path);
        else if (step->has_changed)
            report_add(step->kind == ENTRY_GONE ? FACT_REMOVED : FACT_PUT_BACK, 0, step->path);
    }
}

int plan_carry_out(struct plan *plan)
{
    int failure = plan->kept_dir ? journal_write(plan) : 0;
    if (!failure)
        finish(plan);
    return failure;
}

static int by_copy(const void *left, const void *right)
{
    uint64_t one = ((const struct step *)left)->copy, other = ((const struct step *)right)->copy;
    return (one > other) - (one < other);
}

/* For steps that are sorted by copy. */
static bool is_needed(uint64_t copy, const void *data)
{
    const struct plan *plan = data;
    return bsearch(&(struct step){.copy = copy}, plan->steps, plan->count, sizeof *plan->steps,
                   by_copy);
}

bool plan_finish_abandoned(int store, void *data)
{
    const struct plan *ours = data;
    struct plan plan = *ours;
    AUTO_BUFFER texts = BUFFER(GIB);
    plan.store = store;
    if (!journal_read(&plan, &texts))
        return errno == ENOENT || journal_has_expired(store);
    AUTO_FREE struct step *steps = plan.steps;
    if (text_equals(plan.work_dir, ours->work_dir)) {
        finish(&plan);
        return true;
    }
    if (journal_has_expired(store) || (access(plan.work_dir, F_OK) < 0 && errno == ENOENT))
        return true;
    qsort(steps, plan.count, sizeof *steps, by_copy);
    copies_remove(store, is_needed, &plan);
    return false;
}
