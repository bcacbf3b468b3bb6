/* One session's files in the store. All of this blocks, and failures are reported through errno.
 *
 *   STEM.cellkeep              the newest save
 *   STEM.kept-N.cellkeep       an earlier one, which holds something that the next did not
 *   STEM.cellkeep.refused[-N]  one that was damaged
 *   STEM.cellkeep.failed       words for the session's next start
 *   .STEM.cellkeep.new         a whole save, on its way to being the newest
 *   .STEM.cellkeep.autosave     the session since the newest save
 *   .STEM.isolated, .STEM.copied   the session is a fork of that kind, and is to resume as one
 *   .STEM.lock                 locked by the process that has the session, with its progress
 *
 * Only the newest save is ever replaced or removed here, and only when the caller says so. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>
#include <sys/stat.h>

#define SLOT_KEPT ".kept-"
#define SLOT_NOTE ".failed"
#define SLOT_AUTOSAVE ".autosave"
#define SLOT_LOCK ".lock"

struct slot {
    char *folder, *stem;
    /* The paths of the newest save, of the one on its way, of the autosave and of the lock. */
    char *newest, *pending, *autosave, *lock_path;
    /* -1 unless it is locked. */
    int lock;
    /* The newest save as the session resumed or wrote it; else zeros. */
    struct stat known;
    /* What a holder of the lock that did not let go in order had last written; else zeros. */
    struct progress {
        size_t blocks;
        char origin[64];
    } before_crash;
};

/* Touches no file. NULL when out of memory. */
struct slot *slot_new(const char *folder, const char *stem);
/* Unlocks it first. */
void slot_free(struct slot *slot);
DEFINE_CLEANUP(slot)

enum slot_locking {
    SLOT_LOCKED,
    /* Likewise, and whoever had it before did not let go in order. */
    SLOT_LOCKED_AFTER_CRASH,
    SLOT_IN_USE,
    SLOT_FAILED,
};
/* Does not wait. */
enum slot_locking slot_lock(struct slot *slot);
/* Unless `is_in_order`, the next to lock it gets SLOT_LOCKED_AFTER_CRASH. That takes no room.
 * So does one who finds an autosave, which needs the progress that is in the lock. */
void slot_unlock(struct slot *slot, bool is_in_order);

bool slot_has_save(const struct slot *slot);
/* Notes which file the newest save is, and tells whether it still is that one. */
void slot_remember(struct slot *slot);
bool slot_is_as_remembered(const struct slot *slot);
/* The paths of the kept saves, oldest first. */
json_t *slot_list_kept(const struct slot *slot);

enum fork_mark {
    MARK_NONE,
    /* It has its own copy of the work directory. */
    MARK_COPIED,
    MARK_ISOLATED,
};
enum fork_mark slot_read_mark(const struct slot *slot);

/* The rest need the lock. */

bool slot_write_mark(const struct slot *slot, enum fork_mark mark);
/* Makes the pending save the newest. With `keeps`, the one before it becomes a kept save. */
bool slot_commit(struct slot *slot, bool keeps);
/* Both give the newest save a name that no file has, and return that path, to free. */
char *slot_keep(struct slot *slot);
char *slot_set_aside(struct slot *slot);
/* As slot_keep, for the autosave. */
char *slot_keep_autosave(struct slot *slot);
/* The blocks that have begun, and the session's origin or NULL. It is not flushed. */
void slot_write_progress(const struct slot *slot, size_t blocks, const char *origin);
/* Leaves a sentence for the session's next start, which takes them all. */
bool slot_leave_note(const struct slot *slot, const char *sentence);
void slot_take_notes(const struct slot *slot, struct buffer *out);
