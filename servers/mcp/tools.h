/* The tools: what a model is told of them, and which arguments they accept. */
#pragma once

#include "sessions/sessions.h"
#include "support/json.h"

#define DEFAULT_SESSION "default"

enum tool {
    TOOL_EXECUTE,
    TOOL_VARIABLES,
    TOOL_HISTORY,
    TOOL_CHECKPOINT,
    TOOL_ROLLBACK,
    TOOL_FORK,
    TOOL_DROP_CHECKPOINT,
    TOOL_RESTART,
    TOOL_EXPORT_NOTEBOOK,
    TOOL_CLOSE_SESSION,
    TOOL_WRITE_FILE,
    TOOL_READ_FILE,
    TOOL_LIST_FILES,
    TOOL_WAIT,
    TOOL_INTERRUPT,
};

const char *tool_name(enum tool tool);
bool tool_only_reads(enum tool tool);
/* The session that a call with these arguments is for. */
const char *tool_session(const json_t *arguments);
/* Finds only tools that are offered under these options. */
bool tool_find(const cellkeep_options *options, const char *name, enum tool *tool);
/* Whether a model is asked to name its session. `shares_default` is the request's. */
bool tools_want_names(const struct session_settings *settings, bool shares_default);
/* The array for tools/list. */
json_t *tools_describe(const struct session_settings *settings, bool shares_default);
/* Checks the arguments and gives each its schema's type. Removes those that are optional and null
 * or empty, and what a client has added to no effect. */
cellkeep_status tool_check(const cellkeep_options *options, enum tool tool, json_t *arguments,
                           cellkeep_error **error);
