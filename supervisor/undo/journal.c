#include "supervisor/undo/journal.h"

#include "stream/undo_messages.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define JOURNAL "journal"
#define DRAFT "journal-draft"
/* Then the plan's two folders, and for each step its fixed part and its two texts. */
#define SIGNATURE "cellkeep undo 1"

struct fixed {
    uint32_t kind;
    int32_t failure;
    uint64_t copy;
    struct stat status;
};

int journal_write(const struct plan *plan)
{
    AUTO_BUFFER bytes = BUFFER(GIB);
    packet_add_text(&bytes, SIGNATURE);
    packet_add_text(&bytes, plan->work_dir);
    packet_add_text(&bytes, plan->kept_dir);
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        struct fixed fixed = {step->kind, step->failure, step->copy, step->status};
        buffer_append(&bytes, &fixed, sizeof fixed);
        packet_add_text(&bytes, step->path);
        packet_add_text(&bytes, step->other);
    }
    if (bytes.failed)
        return ENOMEM;
    return file_create(plan->store, DRAFT, 0600, bytes.data, bytes.size) &&
                   renameat(plan->store, DRAFT, plan->store, JOURNAL) == 0
               ? 0
               : errno;
}

/* NULL past the end. A buffer's own NUL ends a text that is cut short. */
static const char *take(const struct buffer *content, size_t *at, size_t size)
{
    const char *part = *at < content->size ? content->data + *at : NULL;
    *at += size || !part ? size : strlen(part) + 1;
    return *at <= content->size ? part : NULL;
}

bool journal_read(struct plan *plan, struct buffer *content)
{
    AUTO_CLOSE int fd = openat(plan->store, JOURNAL, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || !file_read_all(fd, content))
        return false;
    AUTO_FREE struct step *steps = calloc(content->size / sizeof(struct fixed) + 1, sizeof *steps);
    size_t at = 0;
    errno = EINVAL;
    if (!steps || !text_equals(take(content, &at, 0), SIGNATURE) ||
        !(plan->work_dir = take(content, &at, 0)) || !(plan->kept_dir = take(content, &at, 0)))
        return false;
    for (plan->count = 0; at < content->size; plan->count++) {
        struct fixed fixed;
        const char *bytes = take(content, &at, sizeof fixed);
        const char *path = take(content, &at, 0), *other = take(content, &at, 0);
        if (!bytes || !path || !other)
            return false;
        memcpy(&fixed, bytes, sizeof fixed);
        steps[plan->count] = (struct step){
            (enum entry_kind)fixed.kind, fixed.status, fixed.copy, fixed.failure, path, other};
    }
    plan->steps = TAKE(steps);
    return true;
}

bool journal_has_expired(int store)
{
    struct stat status;
    return fstatat(store, JOURNAL, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           has_expired(status.st_mtime);
}

void journal_remove(int store)
{
    unlinkat(store, JOURNAL, 0);
    unlinkat(store, DRAFT, 0);
}
