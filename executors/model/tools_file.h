/* The file of --tools: MCP servers, as the clients that share the `mcpServers` layout save them. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* Returns an object with:
 *   "path"      the file's real path, unless it is such as a pipe
 *   "servers"   by name: "argv", "env", "folder", and the lists "only" (if any) and "except";
 *               also "env_file", the path of any file that has given more of "env"
 *   "remarks"   a sentence for each thing in the file that is not acted on
 *   "log"       the descriptor of cellkeep_options_log_tool_servers, if that was called
 * Variables are filled in, so it may hold secrets. */
json_t *tools_file_read(const char *path, cellkeep_error **error);
/* The same without "path", from the file's text, and with no other file read. Relative paths start
 * at `folder`. */
json_t *tools_file_parse(const char *text, size_t size, const char *folder, cellkeep_error **error);
/* Refuses a file that the options would show to code in a closed place. */
cellkeep_status tools_file_check_hidden(const cellkeep_options *options, cellkeep_error **error);
