/* A place's orders to its keeper. The rest of this file's work is in file_undo.h. */
#pragma once

#include "executors/workspace/file_undo.h"
#include "executors/workspace/keeper_process.h"
#include "executors/workspace/kept_folders.h"
#include "support/task.h"

#define KEPT_NAME_SIZE 32

struct keeping {
    /* Where the folders are shared. Otherwise the far supervisor has the keeper. */
    struct keeper_process process;
    /* The keeper has been sent UNDO_OPEN, and is not known to have gone. */
    bool is_open;
    /* The requests that it has yet to answer, a byte each. */
    struct buffer unanswered;
    int64_t answer_by;
    /* On this machine. */
    char *undo_dir;
    json_t *mapped;
    /* From the label of each step that has a mark, to its number. */
    json_t *steps;

    /* Of the latest mark. */
    char *gap;
    json_t *uncovered;

    /* Of the latest rewind. */
    enum {
        REWIND_OVER,
        REWIND_ASKED,
        /* Its keeper was killed, and a new one is to finish it. */
        REWIND_RESUMED,
        REWIND_FETCHING,
    } rewind_step;
    char kept_name[KEPT_NAME_SIZE];
    json_t *rewind;
    json_t *recovery;

    /* Of the undo folder, at the start and after each undo that has displaced something. */
    struct task trimming;
    bool is_trimming;
    struct kept_folders folders;
    char newest_folder[KEPT_NAME_SIZE];
    /* Sentences on what has been removed from there. */
    struct buffer removals;
};

/* For a place whose work directory has been found. Without the option, it does nothing. */
cellkeep_status keeping_check(struct workspace *workspace, cellkeep_error **error);
/* False if the packet breaks the rules. */
bool keeping_take_packet(struct workspace *workspace, const struct packet *packet);
void keeping_advance(struct workspace *workspace);
void keeping_close(struct workspace *workspace);
/* Call it until it is true. All is then freed. */
bool keeping_has_closed(struct workspace *workspace, int64_t deadline);
