/* A place has one transfer (transfer.h) at a time. The rest of this file's work is in workspace.h.
 */
#pragma once

#include "executors/workspace/transfer.h"
#include "executors/workspace/workspace.h"
#include "support/task.h"

struct transfers {
    struct transfer *current;
    int number;
    int64_t tell_at;
    /* What the latest one left. */
    cellkeep_error *error;
    char *answer;

    /* NULL unless the work directory is copied. */
    struct mirror *mirror;
    /* Of the far work directory behind the stream that is open now. */
    enum {
        UNFILLED,
        FILLING,
        FILLED
    } filling;
    bool was_filled;
    /* A fork's source's, until the fork's place opens. */
    struct ledger *inherited;
    struct task freeing;
};

/* For the place of a fork, which has its source's work directory at both ends. */
void transfers_inherit(struct workspace *workspace, const struct workspace *source);
/* Copies the work directory to a supervisor that has just greeted, if it is to be. True once that
 * is done. A failure takes the place down. */
bool transfers_fill(struct workspace *workspace);
/* Begins work on two other folders, one here and one there. None may be under way. */
void transfers_begin_between(struct workspace *workspace, transfer_work work, const char *activity,
                             const char *here, const char *there);
void transfers_take_packet(struct transfers *transfers, const struct packet *packet);
void transfers_advance(struct workspace *workspace);
/* Call it until it is true. */
bool transfers_close(struct workspace *workspace);
