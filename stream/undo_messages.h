/* What the library and a keeper (supervisor/undo/) say to each other. Each message is a PACKET_UNDO
 * with one of these as its value. Requests have texts, and are answered in order by UNDO_REPORT.
 *
 * A mark is the work directory at one moment. That of the next block has the empty label. */
#pragma once

#include "stream/packet.h"

#include <stdio.h>
#include <time.h>

#define KEEPER_NAME "cellkeep-undo"
#define MAX_UNDO_ENTRIES 500000
/* A device and an inode. */
#define FILE_IDENTITY "%ju:%ju"

/* For how long the undo folder keeps what was displaced, and an undo that nobody has finished. */
#define KEPT_DAYS 30

static inline bool has_expired(time_t made)
{
    return time(NULL) - made > (time_t)KEPT_DAYS * 24 * 60 * 60;
}

/* A step's label begins with a character that no checkpoint's has. */
#define STEP_LABEL_START '\t'
#define STEP_LABEL_SIZE 24

static inline void step_label_make(char label[STEP_LABEL_SIZE], size_t step)
{
    snprintf(label, STEP_LABEL_SIZE, "%c%zu", STEP_LABEL_START, step);
}

enum undo_message {
    /* The work directory; the undo folder; the budget in bytes; and "own"
     * if the work directory is to go with the keeper. Then a FILE_IDENTITY for each file that is to
     * be left alone. Finishes an undo that was killed. */
    UNDO_OPEN,
    /* The paths that are mapped for writing, whose changes no event tells of. */
    UNDO_MAPPED,
    /* Moves the next block's mark to now. With a text, no block has run since it was last set. */
    UNDO_MARK,
    /* A label, for the moment of the latest UNDO_MARK. */
    UNDO_NAME,
    /* A label, or with none all of them. */
    UNDO_FORGET,
    /* A label; and a name in the undo folder, for a new folder that gets what is displaced. */
    UNDO_REWIND,
    /* Such a name. */
    UNDO_DISCARD,
    /* A label; and a fork's copy of the work directory as it is now, to be made as it was then.
     * Then the rules and the trees of a struct file_rules: what they hide is not put there. */
    UNDO_REWIND_COPY,

    /* A count for each kind of fact. Then the first facts of each: a kind, an errno and a path. */
    UNDO_REPORT,
    /* Each second, until the report. */
    UNDO_WORKING,
    /* From a supervisor: its keeper has ended, and only UNDO_OPEN starts another. */
    UNDO_LOST,
};

enum undo_fact {
    /* The request was not carried out. */
    FACT_FAILURE,
    FACT_PUT_BACK,
    FACT_REMOVED,
    /* Its path is the name of the folder that has what was displaced. */
    FACT_KEPT,
    /* It should have been put back or removed. */
    FACT_LEFT,
    /* The mark has no copy of it. */
    FACT_UNCOVERED,
    /* It was changed between blocks or by a commit, and that change stays. */
    FACT_SPARED,
    /* The copies of a keeper that was killed have been removed. */
    FACT_CLEARED,
    /* Its path is the label of a step that no longer has a mark. */
    FACT_GIVEN_UP,
    FACT_KINDS,
};

#define MAX_FACTS_OF_A_KIND 40

/* Errnos that have a meaning of their own in a fact. */
#define UNDO_OVER_BUDGET EFBIG
#define UNDO_TOO_MANY EOVERFLOW
#define UNDO_NO_MARK ENOKEY
#define UNDO_ROOT_IS_LINK EMLINK
/* It belongs to a database of which another file is left. */
#define UNDO_WITH_DATABASE EL2NSYNC
/* Likewise for a repository. */
#define UNDO_WITH_REPOSITORY EL3HLT
/* It is a file that has no copy, under a new name. */
#define UNDO_ONLY_COPY ENOTUNIQ
