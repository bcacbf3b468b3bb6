/* From a call of a tool to a call in a session, and from its outcome to the answer. */
#pragma once

#include "servers/mcp/request.h"
#include "servers/mcp/tools.h"
#include "sessions/sessions.h"

/* Answers the request at once, or takes it over to answer from the session's thread. */
void tool_calls_submit(struct request *request, enum tool tool, json_t *arguments);
void tool_calls_cancel(const struct mcp_client *client, const json_t *id);
