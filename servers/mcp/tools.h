/* The tools: what a model is told of them, and which arguments they accept. */
#pragma once

#include "support/error.h"
#include "support/json.h"

#define DEFAULT_SESSION "default"

enum tool {
    TOOL_EXECUTE,
    TOOL_VARIABLES,
    TOOL_CHECKPOINT,
    TOOL_ROLLBACK,
    TOOL_RESTART,
    TOOL_EXPORT_NOTEBOOK,
    TOOL_CLOSE_SESSION,
};

const char *tool_name(enum tool tool);
/* Finds only tools that are offered under these options. */
bool tool_find(const cellkeep_options *options, const char *name, enum tool *tool);
/* The array for tools/list. */
json_t *tools_describe(const cellkeep_options *options, size_t max_sessions);
/* Checks the arguments, and removes those that are optional and null or empty. */
cellkeep_status tool_check(const cellkeep_options *options, enum tool tool, json_t *arguments,
                           cellkeep_error **error);
