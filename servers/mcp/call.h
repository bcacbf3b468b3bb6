/* One call of a tool, with arguments that have been checked. */
#pragma once

#include "servers/mcp/progress.h"
#include "servers/mcp/tools.h"

struct call {
    struct call *next;
    /* No longer open once the client has cancelled. */
    struct request request;
    struct progress progress;
    enum tool tool;
    json_t *arguments;
    /* For execute. */
    cellkeep_block *block;
};

struct call *call_new(const cellkeep_options *options, enum tool tool, json_t *arguments,
                      cellkeep_error **error);
void call_free(struct call *call);
DEFINE_CLEANUP(call)
