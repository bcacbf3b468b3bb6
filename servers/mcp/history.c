#include "servers/mcp/history.h"

#include "support/text.h"

#define MAX_CODE (64 * MIB)
#define MAX_OUTPUT (64 * MIB)
/* About what an empty cell takes. */
#define CELL_SIZE KIB

bool mcp_history_init(struct mcp_history *history)
{
    *history = (struct mcp_history){.notebook = cellkeep_notebook_new()};
    return history->notebook;
}

void mcp_history_free(struct mcp_history *history)
{
    cellkeep_notebook_free(history->notebook);
}

/* Once a cell has been left out, so are all later ones, which may depend on it. */
static bool take_cell(struct mcp_history *history, size_t size)
{
    bool had_room = history->code_size <= MAX_CODE;
    history->code_size += CELL_SIZE + size;
    if (history->code_size <= MAX_CODE)
        return true;
    if (had_room)
        cellkeep_notebook_add_markdown(
            history->notebook, "The session went on, but its record is full at 64 MiB of code.",
            NULL);
    history->incomplete = true;
    return false;
}

void mcp_history_add_remark(struct mcp_history *history, const char *text)
{
    if (take_cell(history, strlen(text)) &&
        cellkeep_notebook_add_markdown(history->notebook, text, NULL) != CELLKEEP_OK)
        history->incomplete = true;
}

void mcp_history_add_block(struct mcp_history *history, const cellkeep_block *block,
                           const cellkeep_result *result, size_t result_size)
{
    size_t size;
    cellkeep_block_code(block, &size);
    if (!take_cell(history, size))
        return;
    bool fits = result_size <= MAX_OUTPUT - history->output_size;
    history->output_size += fits ? result_size : 0;
    history->blocks++;
    if (cellkeep_notebook_add_block(history->notebook, block, fits ? result : NULL, NULL) || !fits)
        history->incomplete = true;
    if (!fits)
        mcp_history_add_remark(history,
                               "That output is left out: a session's record holds 64 MiB.");
}

void mcp_history_set_kernel(struct mcp_history *history, const cellkeep_executor *executor)
{
    AUTO_FREE char *description = cellkeep_executor_describe(executor);
    if (description)
        cellkeep_notebook_set_kernel(history->notebook, description, NULL);
}
