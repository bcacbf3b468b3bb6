#pragma once

#include "support/error.h"

#include <jansson.h>

/* A list option as an array of strings; NULL when empty. */
const json_t *options_list(const cellkeep_options *options, cellkeep_option option);
/* Likewise, the inner variables that count as the option "env" or "secret". */
const json_t *options_inner_list(const cellkeep_options *options, cellkeep_option option);
/* Refuses options that make no sense together. */
cellkeep_status options_check(const cellkeep_options *options, cellkeep_error **error);
cellkeep_status options_check_seconds(const char *name, double seconds, cellkeep_error **error);
/* Puts the default back, whatever its kind. */
void options_unset(cellkeep_options *options, cellkeep_option option);
/* Makes them those of a fork that has its own copy of the work directory, and of any other folder
 * that a closed place could write to. */
cellkeep_status options_part_from_source(cellkeep_options *options, cellkeep_error **error);
/* NULL unless they are an isolated fork's. Then it is the lasting work directory that the fork has
 * a copy of, or empty. */
const char *options_isolated_at(const cellkeep_options *options);
/* A folder that code on the host is not to change, or NULL. The first is false when out of memory.
 */
bool options_spare_folder(cellkeep_options *options, const char *path);
const char *options_spared_folder(const cellkeep_options *options);
bool options_are_command(const cellkeep_options *options);
/* An object that gives each tool's "signature" and "doc"; NULL if there has never been one. */
json_t *options_tools(const cellkeep_options *options);
/* What tools_file_read made of the option's file, or NULL. */
const json_t *options_tools_file(const cellkeep_options *options);
bool options_hold_server_calls(const cellkeep_options *options);
/* Takes over `tool`. False when out of memory. */
bool options_put_tool(cellkeep_options *options, const char *name, json_t *tool);

/* What the executor has in common with others of this program, or NULL. The second takes it over.
 */
const json_t *options_shared_limits(const cellkeep_options *options);
void options_put_shared_limits(cellkeep_options *options, json_t *limits);
