/* Putting a saved file's members in the work directory. Nothing there is replaced, and no link is
 * followed. */
#include "executors/places/place.h"
#include "executors/saving/saved_file.h"
#include "executors/saving/secrets.h"
#include "support/clock.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static bool is_same(const struct file_entry *saved, const struct file_entry *here)
{
    return saved->kind == here->kind &&
           (saved->kind != ENTRY_LINK || text_equals(saved->target, here->target)) &&
           (saved->kind != ENTRY_FILE ||
            (saved->size == here->size && saved->modified / SECOND == here->modified / SECOND));
}

static int unpack_content(struct saved_file *file, const char *path)
{
    struct draft draft;
    draft_open(&draft, file->work_dir, path, (int)file->member.mode | DRAFT_EXACT);
    const char *data;
    for (size_t size; !draft.failure && unpacker_read(file->unpacker, &data, &size);) {
        draft_write(&draft, data, size);
        if (file->is_stopped)
            draft.failure = ECANCELED;
    }
    if (unpacker_problem(file->unpacker))
        draft.failure = ESTALE;
    draft_set_time(&draft, file->member.modified);
    return draft_finish(&draft);
}

static int make(struct saved_file *file, int parent, const char *name, const char *path)
{
    const struct file_entry *member = &file->member;
    if (member->kind == ENTRY_FILE)
        return unpack_content(file, path);
    if (member->kind == ENTRY_LINK)
        return symlinkat(member->target, parent, name) < 0 ? errno : 0;
    return mkdirat(parent, name, member->mode | 0700) < 0 ? errno : 0;
}

int saved_file_unpack(struct saved_file *file, const char *path, json_t *made)
{
    const struct file_entry *member = &file->member;
    if (member->kind == ENTRY_LINK && entry_link_climbs_out(path, member->target)) {
        saved_file_leave_out(file, path, "it is a link that may lead outside the work directory");
        return 0;
    }
    const char *name;
    char target[PATH_MAX];
    AUTO_CLOSE int parent = folder_open_parent_in(file->work_dir, path, true, &name);
    struct file_entry here =
        parent < 0 ? entry_of_failure("", errno) : entry_look(parent, name, target);
    if (!here.failure) {
        if (!is_same(member, &here))
            saved_file_leave_out(file, path, "another of that name is there, and was kept");
        return 0;
    }
    int failure = parent < 0 ? here.failure : make(file, parent, name, path);
    if (failure == ENOSPC || failure == EDQUOT || failure == EIO || failure == EFBIG)
        return failure;
    if (failure) {
        saved_file_leave_out(file, path, explain_file_failure(failure));
    } else if (member->kind == ENTRY_FILE) {
        file->file_count++;
        if (json_object_size(json_object_get(file->header, "secrets")))
            json_object_set_new(made, path, json_integer((json_int_t)member->size));
    }
    return 0;
}

void saved_file_fill_blanks(struct saved_file *file, const json_t *blanks, json_t *made)
{
    const char *path, *name;
    json_t *size;
    json_object_foreach(made, path, size) {
        if (!json_object_get(blanks, path))
            continue;
        AUTO_CLOSE int parent = folder_open_parent_in(file->work_dir, path, false, &name);
        AUTO_CLOSE int fd =
            parent < 0 ? -1 : openat(parent, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        struct stat before;
        if (fstat(fd, &before) == 0 &&
            secrets_fill(file->secrets, fd, (uint64_t)json_integer_value(size),
                         json_object_get(blanks, path))) {
            futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim});
            continue;
        }
        if (parent >= 0)
            unlinkat(parent, name, 0);
        file->file_count--;
        saved_file_leave_out(file, path, "it holds a secret that is missing or differs now");
    }
}
