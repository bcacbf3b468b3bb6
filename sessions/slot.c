#include "sessions/slot.h"

#include "sessions/stamp.h"
#include "sessions/store.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define PROGRESS_SIZE 64
#define MAX_NOTES (64 * KIB)

struct slot *slot_new(const char *folder, const char *stem)
{
    AUTO(slot) *slot = folder && stem ? malloc(sizeof *slot) : NULL;
    if (!slot)
        return NULL;
    *slot = (struct slot){
        .folder = strdup(folder),
        .stem = strdup(stem),
        .newest = text_format("%s/%s" STORE_SUFFIX, folder, stem),
        .pending = text_format("%s/.%s" STORE_SUFFIX ".new", folder, stem),
        .autosave = text_format("%s/.%s" STORE_SUFFIX SLOT_AUTOSAVE, folder, stem),
        .lock_path = text_format("%s/.%s" SLOT_LOCK, folder, stem),
        .lock = -1,
    };
    bool is_whole = slot->folder && slot->stem && slot->newest && slot->pending && slot->autosave &&
                    slot->lock_path;
    return is_whole ? TAKE(slot) : NULL;
}

void slot_free(struct slot *slot)
{
    if (!slot)
        return;
    slot_unlock(slot, true);
    free(slot->folder);
    free(slot->stem);
    free(slot->newest);
    free(slot->pending);
    free(slot->autosave);
    free(slot->lock_path);
    free(slot);
}

static char *mark_path(const struct slot *slot, enum fork_mark mark)
{
    return text_format("%s/.%s.%s", slot->folder, slot->stem,
                       mark == MARK_ISOLATED ? "isolated" : "copied");
}

enum fork_mark slot_read_mark(const struct slot *slot)
{
    for (enum fork_mark mark = MARK_ISOLATED; mark > MARK_NONE; mark--) {
        AUTO_FREE char *path = mark_path(slot, mark);
        if (!path || access(path, F_OK) == 0)
            return mark;
    }
    return MARK_NONE;
}

bool slot_write_mark(const struct slot *slot, enum fork_mark wanted)
{
    for (enum fork_mark mark = MARK_ISOLATED; mark > MARK_NONE; mark--) {
        AUTO_FREE char *path = mark_path(slot, mark);
        if (path && mark != wanted)
            unlink(path);
        else if (!path || !(file_create(AT_FDCWD, path, 0600, "", 0) || errno == EEXIST))
            return false;
    }
    return true;
}

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

void slot_write_progress(const struct slot *slot, size_t blocks, const char *origin)
{
    char text[PROGRESS_SIZE] = "";
    snprintf(text, sizeof text, "%zu %s", blocks, origin ? origin : "");
    (void)!pwrite(slot->lock, text, sizeof text, 0);
}

static struct progress read_progress(int lock)
{
    char text[PROGRESS_SIZE + 1] = "", *rest;
    (void)!pread(lock, text, PROGRESS_SIZE, 0);
    struct progress progress = {strtoul(text, &rest, 10)};
    snprintf(progress.origin, sizeof progress.origin, "%.63s", rest + strspn(rest, " "));
    return progress;
}

enum slot_locking slot_lock(struct slot *slot)
{
    while (slot->lock < 0) {
        int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
        if (!folder_make(slot->folder, 0700))
            return SLOT_FAILED;
        AUTO_CLOSE int fd = open(slot->lock_path, flags | O_EXCL, 0600);
        bool was_there = fd < 0 && errno == EEXIST;
        if (was_there && (fd = open(slot->lock_path, flags & ~O_CREAT)) < 0 && errno == ENOENT)
            continue;
        if (fd < 0)
            return SLOT_FAILED;
        /* A file system without locks still has generations to keep two servers' saves apart. */
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            return SLOT_IN_USE;
        /* Whoever lets go removes the file, and a lock on a removed file keeps nobody out. */
        struct stat locked, named;
        if (fstat(fd, &locked) < 0)
            return SLOT_FAILED;
        if (stat(slot->lock_path, &named) < 0 || !is_same_file(&locked, &named))
            continue;
        slot->lock = take_descriptor(&fd);
        slot->before_crash = read_progress(slot->lock);
        return was_there ? SLOT_LOCKED_AFTER_CRASH : SLOT_LOCKED;
    }
    return SLOT_LOCKED;
}

void slot_unlock(struct slot *slot, bool is_in_order)
{
    if (slot->lock >= 0 && is_in_order && access(slot->autosave, F_OK) < 0)
        unlink(slot->lock_path);
    close_descriptor(&slot->lock);
}

bool slot_has_save(const struct slot *slot)
{
    return access(slot->newest, F_OK) == 0 || access(slot->pending, F_OK) == 0 ||
           access(slot->autosave, F_OK) == 0;
}

void slot_remember(struct slot *slot)
{
    if (stat(slot->newest, &slot->known) < 0)
        slot->known = (struct stat){0};
}

bool slot_is_as_remembered(const struct slot *slot)
{
    struct stat now;
    const struct stat *known = &slot->known;
    return stat(slot->newest, &now) == 0 && is_same_file(&now, known) &&
           now.st_size == known->st_size && now.st_mtim.tv_sec == known->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == known->st_mtim.tv_nsec;
}

/* The N of STEM.kept-N.cellkeep; else 0. */
static unsigned long kept_number(const struct slot *slot, const char *name)
{
    if (!text_starts(name, slot->stem) || !text_starts(name + strlen(slot->stem), SLOT_KEPT))
        return 0;
    const char *digits = name + strlen(slot->stem) + strlen(SLOT_KEPT);
    return text_equals(digits + strspn(digits, "0123456789"), STORE_SUFFIX)
               ? strtoul(digits, NULL, 10)
               : 0;
}

/* Returns the highest number. `paths` may be NULL. */
static unsigned long find_kept(const struct slot *slot, json_t *paths)
{
    struct dirent **entries = NULL;
    int count = scandir(slot->folder, &entries, NULL, versionsort);
    unsigned long highest = 0;
    for (int i = 0; i < count; free(entries[i++])) {
        unsigned long number = kept_number(slot, entries[i]->d_name);
        AUTO_FREE char *path =
            number && paths ? text_format("%s/%s", slot->folder, entries[i]->d_name) : NULL;
        if (path)
            json_array_append_new(paths, json_from_bytes(path, strlen(path)));
        highest = number > highest ? number : highest;
    }
    free(entries);
    return highest;
}

json_t *slot_list_kept(const struct slot *slot)
{
    json_t *paths = json_array();
    find_kept(slot, paths);
    return paths;
}

static bool flush_folder(const struct slot *slot)
{
    AUTO_CLOSE int folder = open(slot->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && folder_flush(folder);
}

/* EEXIST if that name is taken. */
static bool move(struct slot *slot, const char *from, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0) {
        errno = EEXIST;
        return false;
    }
    if (renameat2(AT_FDCWD, from, AT_FDCWD, path, RENAME_NOREPLACE) < 0 &&
        (errno != EINVAL || rename(from, path) < 0))
        return false;
    /* It expires as if it were new, since only now is anybody told of it. */
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    if (from == slot->newest)
        slot->known = (struct stat){0};
    return flush_folder(slot);
}

static char *keep(struct slot *slot, const char *from)
{
    for (unsigned long number = find_kept(slot, NULL) + 1;; number++) {
        AUTO_FREE char *path =
            text_format("%s/%s" SLOT_KEPT "%lu" STORE_SUFFIX, slot->folder, slot->stem, number);
        if (path && move(slot, from, path))
            return TAKE(path);
        if (!path || errno != EEXIST)
            return NULL;
    }
}

char *slot_keep(struct slot *slot)
{
    return keep(slot, slot->newest);
}

char *slot_keep_autosave(struct slot *slot)
{
    stamp_add(slot->autosave, slot->stem);
    return keep(slot, slot->autosave);
}

char *slot_set_aside(struct slot *slot)
{
    for (unsigned long number = 1;; number++) {
        AUTO_FREE char *path = number == 1 ? text_format("%s.refused", slot->newest)
                                           : text_format("%s.refused-%lu", slot->newest, number);
        if (path && move(slot, slot->newest, path))
            return TAKE(path);
        if (!path || errno != EEXIST)
            return NULL;
    }
}

bool slot_commit(struct slot *slot, bool keeps)
{
    AUTO_FREE char *kept = keeps ? slot_keep(slot) : NULL;
    if ((keeps && !kept && errno != ENOENT) || rename(slot->pending, slot->newest) < 0)
        return false;
    slot_remember(slot);
    return flush_folder(slot);
}

bool slot_leave_note(const struct slot *slot, const char *sentence)
{
    AUTO_FREE char *path = text_format("%s" SLOT_NOTE, slot->newest);
    AUTO_FREE char *line = text_format("%s\n", sentence);
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int fd = path && line ? open(path, flags, 0600) : -1;
    return fd >= 0 && file_write_all(fd, line, strlen(line)) && file_flush(fd);
}

void slot_take_notes(const struct slot *slot, struct buffer *out)
{
    AUTO_FREE char *path = text_format("%s" SLOT_NOTE, slot->newest);
    AUTO_BUFFER notes = BUFFER(MAX_NOTES);
    if (!path || !file_read(path, &notes))
        return;
    unlink(path);
    text_append_valid(out, buffer_text(&notes), notes.size);
    if (notes.size && !text_ends(notes.data, "\n"))
        buffer_add(out, "\n");
}
