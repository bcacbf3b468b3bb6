#include "sessions/sweep.h"

#include "sessions/stamp.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>

struct file {
    const char *folder, *name, *path;
    struct stat status;
};

struct sweep {
    const struct store_settings *store;
    void (*visit)(struct sweep *sweep, const struct file *file);
    /* For expiry. */
    struct slot *own;
    struct buffer *news;
    /* For the quota. */
    const char *left_out;
    size_t used;
};

/* Calls `visit` for each entry of the folder that has that type. */
static void list(struct sweep *sweep, const char *folder, mode_t type,
                 void (*visit)(struct sweep *, const struct file *))
{
    struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, NULL, NULL) : 0;
    for (int i = 0; i < count; free(entries[i++])) {
        AUTO_FREE char *path = text_format("%s/%s", folder, entries[i]->d_name);
        struct file file = {folder, entries[i]->d_name, path};
        if (path && !text_among(file.name, ". ..") && lstat(path, &file.status) == 0 &&
            (file.status.st_mode & S_IFMT) == type)
            visit(sweep, &file);
    }
    free(entries);
}

static bool has_expired(const struct sweep *sweep, const struct file *file)
{
    double expiry = sweep->store->expiry;
    return expiry > 0 && difftime(time(NULL), file->status.st_mtime) > expiry;
}

static void visit_chat(struct sweep *sweep, const struct file *folder)
{
    list(sweep, folder->path, S_IFREG, sweep->visit);
    /* That fails unless it is empty. */
    if (has_expired(sweep, folder))
        rmdir(folder->path);
}

static void visit_all(struct sweep *sweep, const char *owner)
{
    AUTO_FREE char *folder = store_owner_folder(sweep->store, owner);
    AUTO_FREE char *chats = folder ? text_format("%s/%s", folder, STORE_CHATS) : NULL;
    list(sweep, folder, S_IFREG, sweep->visit);
    list(sweep, chats, S_IFDIR, visit_chat);
}

static void cut_at_last(char *text, const char *part)
{
    char *last = NULL;
    for (char *found = text; (found = strstr(found, part)); found++)
        last = found;
    if (last)
        *last = '\0';
}

/* The stem of the session for which the store wrote this file, to free; else NULL. */
static char *find_writer(const struct file *file)
{
    AUTO_FREE char *stem = strdup(file->name + (*file->name == '.'));
    if (!stem || !strstr(stem, STORE_SUFFIX))
        return NULL;
    cut_at_last(stem, STORE_SUFFIX);
    /* What the store does not call so is a user's copy, such as STEM.cellkeep.old. */
    const char *ending = strstr(file->name, stem) + strlen(stem) + strlen(STORE_SUFFIX);
    if (*file->name == '.' ? !text_among(ending, ".new " SLOT_AUTOSAVE)
                           : *ending && !text_starts(ending, ".refused"))
        return NULL;
    /* An autosave grows at its end, where the mark would be. */
    if (text_equals(ending, SLOT_AUTOSAVE) || stamp_is_on(file->path, stem))
        return TAKE(stem);
    char *kept = strstr(stem, SLOT_KEPT);
    while (kept && kept[strlen(SLOT_KEPT) + strspn(kept + strlen(SLOT_KEPT), "0123456789")])
        kept = strstr(kept + 1, SLOT_KEPT);
    if (kept)
        *kept = '\0';
    return kept && stamp_is_on(file->path, stem) ? TAKE(stem) : NULL;
}

/* With the slot's lock held. */
static void remove_aloud(struct sweep *sweep, const struct slot *slot, const struct file *listed)
{
    /* Its session may have saved again since the listing. */
    struct file file = *listed;
    AUTO_FREE char *sentence =
        text_format("the saved session %s has expired, and was removed: it was older than %g s "
                    "(--state-expiry)",
                    file.path, sweep->store->expiry);
    if (!sentence || lstat(file.path, &file.status) < 0 || !has_expired(sweep, &file) ||
        unlink(file.path) < 0)
        return;
    if (slot != sweep->own)
        slot_leave_note(slot, sentence);
    if (text_equals(slot->folder, sweep->own->folder))
        buffer_printf(sweep->news, "%s\n", sentence);
    if (sweep->store->notify)
        sweep->store->notify(sentence, false);
}

static void expire(struct sweep *sweep, const struct file *file)
{
    AUTO_FREE char *stem = has_expired(sweep, file) ? find_writer(file) : NULL;
    AUTO(slot) *slot = slot_new(file->folder, stem);
    if (!slot)
        return;
    struct slot *own = sweep->own;
    if (text_equals(slot->newest, own->newest)) {
        if (own->lock >= 0 && !(own->known.st_ino && text_equals(file->path, own->newest)))
            remove_aloud(sweep, own, file);
        return;
    }
    enum slot_locking locking = slot_lock(slot);
    if (locking == SLOT_LOCKED || locking == SLOT_LOCKED_AFTER_CRASH)
        remove_aloud(sweep, slot, file);
    slot_unlock(slot, locking == SLOT_LOCKED);
}

void sweep_expired(const struct store_settings *store, const char *owner, struct slot *own,
                   struct buffer *news)
{
    if (store->expiry > 0)
        visit_all(&(struct sweep){store, expire, own, news}, owner);
}

/* A pending save is left out, since it is counted as it is committed. */
static void count(struct sweep *sweep, const struct file *file)
{
    if ((*file->name != '.' || text_ends(file->name, SLOT_AUTOSAVE)) &&
        strstr(file->name, STORE_SUFFIX) && !text_ends(file->name, SLOT_NOTE) &&
        !text_equals(file->path, sweep->left_out))
        sweep->used += (size_t)file->status.st_size;
}

size_t sweep_room(const struct store_settings *store, const char *owner, const char *left_out)
{
    struct sweep sweep = {store, count, .left_out = left_out};
    visit_all(&sweep, owner);
    return sweep.used < store->quota ? store->quota - sweep.used : 0;
}
