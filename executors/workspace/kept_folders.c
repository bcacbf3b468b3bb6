#include "executors/workspace/kept_folders.h"

#include "stream/undo_messages.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

/* A list's name is this and then its folder's. Each of its texts ends with a NUL: the signature,
 * the work directory, the bytes taken, and then a stamp and a path for each entry, folders last. */
#define LIST_PREFIX ".list-"
#define SIGNATURE "cellkeep kept 1"
#define STAMP_SIZE 80
#define HEAD_SIZE (PATH_MAX + 64)

static void make_stamp(char stamp[STAMP_SIZE], const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        snprintf(stamp, STAMP_SIZE, "folder");
    else
        snprintf(stamp, STAMP_SIZE, "%jd %jd.%ld", (intmax_t)status->st_size,
                 (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

static void write_list(const struct kept_folders *folders, int undo_dir)
{
    AUTO_FREE char *top = text_format("%s/%s", folders->undo_dir, folders->newest);
    AUTO_FREE char *name = text_format(LIST_PREFIX "%s", folders->newest);
    FTS *walk =
        top && name ? fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    if (!walk)
        return;
    AUTO_BUFFER entries = BUFFER(GIB);
    uint64_t bytes = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F && entry->fts_info != FTS_SL && entry->fts_info != FTS_DP)
            continue;
        char stamp[STAMP_SIZE];
        make_stamp(stamp, entry->fts_statp);
        packet_add_text(&entries, stamp);
        packet_add_text(&entries, entry->fts_path + strlen(folders->undo_dir) + 1);
        bytes += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
    }
    fts_close(walk);
    AUTO_BUFFER list = BUFFER(GIB);
    buffer_printf(&list, SIGNATURE "%c%s%c%" PRIu64 "%c", 0, folders->work_dir, 0, bytes, 0);
    if (entries.size && buffer_append(&list, entries.data, entries.size))
        file_create(undo_dir, name, 0600, list.data, list.size);
}

/* Gives the text at `*at` and moves past it. After the last, it gives empty ones. */
static const char *next_text(const struct buffer *list, size_t *at)
{
    const char *text = *at < list->size ? list->data + *at : "";
    *at += strlen(text) + 1;
    return text;
}

struct kept {
    char list_name[NAME_MAX + 1];
    struct timespec made;
    uint64_t bytes;
    bool is_own;
};

static bool read_head(struct kept *kept, int undo_dir, const char *work_dir)
{
    AUTO_CLOSE int fd =
        openat(undo_dir, kept->list_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char head[HEAD_SIZE + 1] = "";
    ssize_t size = read(fd, head, HEAD_SIZE);
    const struct buffer list = {.data = head, .size = size > 0 ? (size_t)size : 0};
    struct stat status;
    size_t at = 0;
    if (!text_equals(next_text(&list, &at), SIGNATURE) || fstat(fd, &status) < 0)
        return false;
    kept->made = status.st_mtim;
    kept->is_own = text_equals(next_text(&list, &at), work_dir);
    kept->bytes = strtoull(next_text(&list, &at), NULL, 10);
    return true;
}

static int newest_first(const void *left, const void *right)
{
    struct timespec one = ((const struct kept *)left)->made;
    struct timespec other = ((const struct kept *)right)->made;
    if (one.tv_sec != other.tv_sec)
        return one.tv_sec < other.tv_sec ? 1 : -1;
    return (one.tv_nsec < other.tv_nsec) - (one.tv_nsec > other.tv_nsec);
}

static void find_all(const struct kept_folders *folders, int undo_dir, struct buffer *found)
{
    DIR *listing = opendir(folders->undo_dir);
    if (!listing)
        return;
    for (const struct dirent *item; (item = readdir(listing));) {
        struct kept kept;
        snprintf(kept.list_name, sizeof kept.list_name, "%s", item->d_name);
        if (text_starts(item->d_name, LIST_PREFIX) && read_head(&kept, undo_dir, folders->work_dir))
            buffer_append(found, &kept, sizeof kept);
    }
    closedir(listing);
    if (found->size)
        qsort(found->data, found->size / sizeof(struct kept), sizeof(struct kept), newest_first);
}

static bool remove_if_as_listed(int undo_dir, const char *path, const char *listed)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent(undo_dir, path, false, &name);
    struct stat status;
    char stamp[STAMP_SIZE];
    if (folder < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    make_stamp(stamp, &status);
    return text_equals(stamp, listed) &&
           unlinkat(folder, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0;
}

/* False if there was nothing left to remove. */
static bool remove_listed(int undo_dir, const struct kept *kept)
{
    AUTO_CLOSE int fd = openat(undo_dir, kept->list_name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_BUFFER list = BUFFER(GIB);
    if (fd < 0 || !file_read_all(fd, &list))
        return false;
    bool has_removed = false;
    size_t at = 0;
    for (int in_head = 0; in_head < 3; in_head++)
        next_text(&list, &at);
    while (at < list.size) {
        const char *stamp = next_text(&list, &at);
        has_removed |= remove_if_as_listed(undo_dir, next_text(&list, &at), stamp);
    }
    unlinkat(undo_dir, kept->list_name, 0);
    return has_removed;
}

void kept_folders_trim(struct kept_folders *folders)
{
    AUTO_CLOSE int undo_dir = open(folders->undo_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*folders->newest)
        write_list(folders, undo_dir);
    AUTO_BUFFER found = BUFFER(GIB);
    find_all(folders, undo_dir, &found);
    const struct kept *all = (const struct kept *)found.data;
    uint64_t own = 0, whole = 0;
    size_t removed = 0;
    const char *latest_removed = NULL;
    for (size_t i = 0; i < found.size / sizeof *all; i++) {
        const struct kept *kept = &all[i];
        const char *name = kept->list_name + strlen(LIST_PREFIX);
        /* The latest stays whatever its size: a note has only just named it. */
        bool is_latest = (kept->is_own && !own) || !whole || text_equals(name, folders->newest);
        own += kept->is_own ? kept->bytes : 0;
        bool is_over = (kept->is_own && own > folders->own_limit) ||
                       whole + kept->bytes > folders->whole_limit;
        if (!has_expired(kept->made.tv_sec) && (is_latest || !is_over))
            whole += kept->bytes;
        else if (remove_listed(undo_dir, kept) && !removed++)
            latest_removed = name;
    }
    if (removed)
        folders->news = text_format(
            "Removed from %s, as older than %d days or over --undo-budget: what %zu earlier undo%s "
            "displaced, up to %s.",
            folders->undo_dir, KEPT_DAYS, removed, removed == 1 ? "" : "s", latest_removed);
}
