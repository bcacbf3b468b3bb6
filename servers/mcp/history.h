/* All that a session has run, kept for export_notebook. */
#pragma once

#include "support/error.h"

struct mcp_history {
    cellkeep_notebook *notebook;
    size_t blocks;
    size_t code_size;
    size_t output_size;
    /* Something was left out to bound the memory. */
    bool incomplete;
};

bool mcp_history_init(struct mcp_history *history);
void mcp_history_free(struct mcp_history *history);
void mcp_history_set_kernel(struct mcp_history *history, const cellkeep_executor *executor);
/* `result_size` is that of the result's JSON. */
void mcp_history_add_block(struct mcp_history *history, const cellkeep_block *block,
                           const cellkeep_result *result, size_t result_size);
/* A Markdown cell, for what changed the variables between two blocks. */
void mcp_history_add_remark(struct mcp_history *history, const char *text);
