/* The Model Context Protocol on stdin and stdout. */
#pragma once

#include "servers/mcp/inbox.h"
#include "servers/mcp/server.h"
#include "servers/outbox.h"

/* One client, whose messages are lines in a stream of bytes. */
struct mcp_server {
    /* First, since the transport's functions get only this. */
    struct mcp_client client;
    struct lines lines;
    struct inbox inbox;
    struct outbox outbox;
};

/* Borrows the sessions and the owner's name. `bell` is the outbox's. */
void mcp_server_init(struct mcp_server *server, struct sessions *sessions, const char *owner,
                     int bell);
/* Takes the client's bytes, cut anywhere. */
void mcp_server_receive(struct mcp_server *server, const char *data, size_t size);
/* Blocks while it stops every session. Calls still under way get no answer. */
void mcp_server_stop(struct mcp_server *server);
/* For a server that has stopped. */
void mcp_server_free(struct mcp_server *server);

/* Serves until the input ends, the output fails, or `stop_fd` is readable. Then stops the sessions,
 * which must have been made with mcp_session_settings. */
cellkeep_status mcp_serve_stdio(struct sessions *sessions, int stop_fd, cellkeep_error **error);
