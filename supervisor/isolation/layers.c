#include "supervisor/isolation/layers.h"

#include "supervisor/isolation/frozen.h"
#include "supervisor/isolation/view.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

/* A work directory within these is simply copied. That is as quick as an overlay, the caller gets
 * an ordinary path to it, and its folders can be renamed. */
#define FEW_ENTRIES 64
#define FEW_BYTES MIB

#define MERGED "files"
/* What a path into the overlay resolves to on the host, where there is no such folder. */
#define WORK_LAYER "cellkeep-forks-files"

static bool is_work_dir_small;

static bool is_layered(const struct part *part)
{
    return part->kind == PART_COPIED || (part->kind == PART_WORK && !is_work_dir_small);
}

static const char *name_layer(const struct plan *plan, const struct part *part)
{
    return part->kind == PART_WORK ? WORK_LAYER : make_text("%td", part - plan->parts);
}

static void fill_layers(struct copying *copying, int folder)
{
    const struct plan *plan = copying->plan;
    for (const struct part *part = plan->parts; part < plan->parts + plan->count; part++) {
        if (!is_layered(part))
            continue;
        copying->fingerprint = copying->fingerprint * 31 + (uint64_t)(part - plan->parts);
        copy_path(copying, part->path, folder, name_layer(plan, part));
    }
}

static int make_folder(const char *name)
{
    mkdir(name, 0700);
    return require(open(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), ISOLATION_FILES,
                   name);
}

/* Not every file system can hold an overlay's changes: a container's own cannot. Without
 * `volatile`, each fork's end would wait for the whole disk to be written. */
static bool mount_overlay(const struct plan *plan, int own_folder)
{
    AUTO_CLOSE int upper = make_folder("upper");
    AUTO_CLOSE int spare = make_folder("spare");
    struct statfs disk;
    if (fstatfs(upper, &disk) < 0 || disk.f_type == OVERLAYFS_SUPER_MAGIC ||
        fsetxattr(spare, "user.cellkeep", "", 0, 0) < 0)
        return false;
    AUTO_CLOSE int lower = frozen_open(plan, own_folder, fill_layers);
    const char *options = make_text(
        "lowerdir=/proc/self/fd/%d,upperdir=upper,workdir=spare,userxattr,volatile", lower);
    return syscall(SYS_mount, "overlay", MERGED, "overlay", 0L, options) == 0;
}

static const char *prepare_part(const struct plan *plan, const struct part *part)
{
    if (is_layered(part))
        return make_text(MERGED "/%s", name_layer(plan, part));
    if (part->kind == PART_WORK && plan->ready_files)
        return plan->ready_files;
    if (part->kind != PART_EMPTY)
        return part->kind == PART_WORK ? "work" : "run";
    const char *name = make_text("empty-%s", name_layer(plan, part));
    close(make_folder(name));
    return name;
}

int layers_make(struct plan *plan)
{
    require(chdir(plan->own_folder), ISOLATION_FILES, plan->own_folder);
    AUTO_CLOSE int own_folder = open(".", O_PATH | O_CLOEXEC);
    struct copying work = {plan, -1};
    if (plan->store)
        copy_path(&work, plan->work_folder, -1, NULL);
    is_work_dir_small = work.entries <= FEW_ENTRIES && work.bytes <= FEW_BYTES;

    bool has_layers = false;
    for (size_t i = 0; i < plan->count; i++)
        has_layers |= is_layered(&plan->parts[i]);
    AUTO_CLOSE int merged = has_layers ? make_folder(MERGED) : -1;
    if (has_layers && !mount_overlay(plan, own_folder)) {
        is_work_dir_small = true;
        fill_layers(&(struct copying){plan, -1}, merged);
    }
    if (is_work_dir_small && plan->store)
        copy_path(&work, plan->work_folder, own_folder, "work");

    for (struct part *part = plan->parts; part < plan->parts + plan->count; part++)
        if (part->kind != PART_KEPT)
            part->tree = view_take_own(prepare_part(plan, part));
    return is_work_dir_small ? -1
                             : require(open(MERGED "/" WORK_LAYER, O_PATH | O_CLOEXEC),
                                       ISOLATION_FILES, plan->work_folder);
}
