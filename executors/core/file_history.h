/* Which files blocks have changed since each step and named checkpoint. Without the option
 * "undo-files" a rollback leaves them as they are, and says so. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

struct file_history {
    /* The number of the latest block that changed each path, and of that before each label. */
    json_t *paths, *labels;
    json_int_t blocks;
    /* The latest block of whose changes not all are known. */
    json_int_t incomplete;
};

/* Takes the fields of a block's result. */
void file_history_add_block(struct file_history *history, const json_t *result);
void file_history_name(struct file_history *history, const char *label);
void file_history_forget(struct file_history *history, const char *label);
/* Adds a sentence, if any file has changed since the checkpoint; without a label, the step. */
void file_history_tell(const struct file_history *history, const char *label, size_t step,
                       struct buffer *note);
void file_history_clear(struct file_history *history);
