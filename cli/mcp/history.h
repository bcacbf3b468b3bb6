/* All that a session has run, kept for export_notebook. */
#pragma once

#include "support/error.h"

struct history {
    cellkeep_notebook *notebook;
    size_t blocks;
    size_t code_size;
    size_t output_size;
    /* Something was left out to bound the memory. */
    bool incomplete;
};

bool history_init(struct history *history);
void history_free(struct history *history);
void history_set_kernel(struct history *history, const cellkeep_executor *executor);
/* `result_size` is that of the result's JSON. */
void history_add_block(struct history *history, const cellkeep_block *block,
                       const cellkeep_result *result, size_t result_size);
/* A Markdown cell, for what changed the variables between two blocks. */
void history_add_remark(struct history *history, const char *text);
