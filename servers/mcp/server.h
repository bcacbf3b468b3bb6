/* The Model Context Protocol in both its eras: with a handshake, and with each request naming its
 * version. It reads and writes no descriptor itself. */
#pragma once

#include "servers/mcp/inbox.h"
#include "servers/outbox.h"
#include "sessions/sessions.h"

struct mcp_server {
    struct sessions *sessions;
    const char *owner;
    struct lines lines;
    struct inbox inbox;
    struct outbox outbox;
    /* The version agreed by `initialize`, or NULL. */
    _Atomic(const char *) handshake;
};

/* What this server needs of its sessions, with its documented limits. */
struct session_settings mcp_session_settings(const cellkeep_options *options);

/* Borrows the sessions and the owner's name. `bell` is the outbox's. */
void mcp_server_init(struct mcp_server *server, struct sessions *sessions, const char *owner,
                     int bell);
/* Takes the client's bytes, cut anywhere. */
void mcp_server_receive(struct mcp_server *server, const char *data, size_t size);
/* Blocks while it stops every session. Calls still under way get no answer. */
void mcp_server_stop(struct mcp_server *server);
/* For a server that has stopped. */
void mcp_server_free(struct mcp_server *server);
