/* The Model Context Protocol in both its eras: with a handshake, and with each request naming its
 * version. It reads and writes no descriptor itself. */
#pragma once

#include "servers/mcp/request.h"
#include "sessions/sessions.h"

#define STATELESS_VERSION "2026-07-28"
#define BATCHING_VERSION "2025-03-26"
/* Where in `params._meta` a request names its version. */
#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"

/* What this server needs of its sessions, with its documented limits. */
struct session_settings mcp_session_settings(const cellkeep_options *options);
/* A lasting copy of the version, or NULL if it is not spoken here. */
const char *mcp_known_version(const char *version);

/* Serves a message or a batch, from any thread. `outline` is JSON that may give the id of a message
 * which cannot be read, or "". */
void mcp_serve_text(struct mcp_client *client, const char *text, size_t size, const char *outline);
/* Answers such a message with an error, whose two parts are joined. */
void mcp_refuse(struct mcp_client *client, const char *outline, enum rpc_error code,
                const char *cause, const char *detail);
