/* The tools of the servers in --tools: offering them to code, and passing its calls on. Without
 * that option an executor has NULL for them, which all of these accept. */
#pragma once

#include "executors/core/executor.h"

/* Sets the executor's `server_tools`. Nothing is started. */
cellkeep_status server_tools_make(cellkeep_executor *executor, cellkeep_error **error);
void server_tools_free(struct server_tools *tools);
/* For a fork: it offers the same tools, and starts a server of its own when one is called. */
void server_tools_inherit(struct server_tools *tools, const struct server_tools *source);

/* Starts the servers whose tools are not known yet. */
void server_tools_start(struct server_tools *tools);
/* READY once the tools of each are on offer, or, where there is a log, known to be missing. */
enum readiness server_tools_await(struct server_tools *tools, cellkeep_error **error);
/* Appends to a block's note what is missing, once. */
void server_tools_tell_missing(struct server_tools *tools, struct buffer *note);
/* In each round. Servers are heard only while the executor `is_busy`. */
void server_tools_advance(struct server_tools *tools, bool is_busy);
/* Call in each round until it is true. */
bool server_tools_stop(struct server_tools *tools);
/* An array with the "name", "signature" and "doc" of each; NULL without the option. */
json_t *server_tools_list(const struct server_tools *tools);
