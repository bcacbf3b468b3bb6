/* A block under way, as its result and the undoing of its files see it. */
#pragma once

#include "executors/core/executor.h"

struct block_run {
    cellkeep_block *block;
    struct transcript *transcript;
    /* For the step that it is in. */
    int64_t deadline;
    int64_t ended_at;
    /* The kernel that ran it was still there when it ended. */
    bool kernel_outlived_it;
};

/* Only while the operation is a block. */
static inline struct block_run *block_run_of(const struct operation *operation)
{
    return operation->state;
}

/* The block's result, with a note that says what happened to it and to the state. */
cellkeep_result *block_result_make(cellkeep_executor *executor, struct ending *ending);
