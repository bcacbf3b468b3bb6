/* When the work directory is marked and put back, with the option "undo-files". Without it, each
 * of these does nothing, and holds nothing up. Those that wait are called until they are true.
 */
#pragma once

#include "executors/runners/runner.h"

enum undo_role {
    UNDO_FOR_NOTHING,
    UNDO_FOR_START,
    UNDO_FOR_BLOCK,
    UNDO_FOR_CHECKPOINT,
    UNDO_FOR_ROLLBACK,
    UNDO_FOR_DROP,
};

/* An operation's share of it. */
struct undo {
    /* The operation sets these two. The label, which is lent, is what the kernel, the keeper and a
     * session's record all know a checkpoint by. The one before a block has the empty label. */
    enum undo_role role;
    const char *label;

    enum {
        UNDO_NOT_BEGUN,
        UNDO_SWEEPING,
        UNDO_REWINDING,
        /* The kernel is opening files again that a shell block's undo has made anew. */
        UNDO_REOPENING,
        UNDO_OVER,
    } step;
    bool has_marked_before, has_marked_after, has_concluded;
    /* What the place knew around the undo's own sweep, which makes it forget. */
    bool ran_out_of_memory;
    /* When the step began, and the time that has gone in steps and is not the block's. */
    int64_t since, spent;
    /* A result's "file_undo"; NULL if the files were left alone. */
    json_t *done;
};

/* What an executor has yet to tell, and has told. */
struct undo_news {
    json_t *recovery;
    char *told_gap;
    /* Sentences that only the start's progress has had. */
    char *removals;
};

/* undo.c */
/* Once all else is ready for the operation. */
bool undo_prepare(cellkeep_executor *executor);
/* Whether it goes by the files as they are, so that the caller's changes must go in first. */
bool undo_goes_by_files(const cellkeep_executor *executor);
/* For a strictly atomic block of which not all could be undone: fills in its ending. */
bool undo_refuses_block(const cellkeep_executor *executor, struct ending *ending);
/* Whether the kernel is waiting for files to be put back, which this sees to. */
bool undo_holds_runner(cellkeep_executor *executor);
/* Whether the files of a block that has just ended are yet to be put back. */
bool undo_is_due(const cellkeep_executor *executor);
/* After a block: puts files back if that is still to do, and begins the next mark. */
bool undo_conclude_block(cellkeep_executor *executor);
/* Waits for that mark, which tells what the next block could not undo. */
bool undo_has_marked(cellkeep_executor *executor);
bool undo_conclude_rollback(cellkeep_executor *executor, bool now);
/* Adds to the note, and to the answer unless that is NULL. */
void undo_tell_of_rollback(cellkeep_executor *executor, json_t *answer, struct buffer *note);

/* undo_note.c */
/* Adds sentences on one undo. */
void undo_tell(const json_t *done, struct buffer *note);
/* Adds to an array a phrase for each file that it has left. */
void undo_list_left(const json_t *done, json_t *not_restored);
/* Adds sentences on what has happened to the files' protection since it was last told. */
void undo_tell_news(cellkeep_executor *executor, struct buffer *note);
void undo_forget_news(struct undo_news *news);
/* Sets a result's fields, and takes out of its lists what is no longer changed. */
void undo_set_fields(const cellkeep_executor *executor, json_t *result);
