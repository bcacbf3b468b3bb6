/* A session's steps, as a tree. A step is a block, and the state in which the session first left
 * it; step 0 is a fresh kernel. The kernel holds some steps' memory, and the keeper their files. */
#pragma once

#include "executors/model/block.h"
#include "support/error.h"

#include <jansson.h>

struct steps {
    /* An array, by number, of the latest steps and of older ones that are held. Forks share its
     * members, so none is ever changed. */
    json_t *listed;
    size_t present;
    /* The present one was held already when a value was set, and so lacks that. */
    bool is_altered;
};

/* Before a block or a rollback, once all is ready for it. */
void steps_prepare_to_leave(cellkeep_executor *executor);
/* Lists a block that has ended, and sets its result's "parent". `parent` is the present step from
 * before any loss was told. */
void steps_add_block(cellkeep_executor *executor, const cellkeep_block *block, size_t parent,
                     json_t *result);
/* For what changes the variables outside a block. */
void steps_note_alteration(cellkeep_executor *executor);
/* How a start or a resume is listed. */
json_t *steps_row_without_block(size_t step, const char *status);
/* For a fresh kernel; or for a resume, which brings one step and none of those that led to it. */
void steps_begin_at(struct steps *steps, size_t step);
void steps_copy(struct steps *steps, const struct steps *source, size_t present);
void steps_clear(struct steps *steps);

/* Whether the session can go back to it, as far as the kernel has last said. */
bool steps_is_held(const cellkeep_executor *executor, size_t step);
/* If it cannot, says why, and which steps are nearest. */
cellkeep_status steps_check_held(const cellkeep_executor *executor, size_t step,
                                 cellkeep_error **error);
/* After a loss: adds a sentence on the latest step that is held, if any. */
void steps_tell_of_latest(const cellkeep_executor *executor, struct buffer *note);
