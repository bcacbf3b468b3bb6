/* The Model Context Protocol in both its eras: with a handshake, and with each request naming its
 * version. It reads and writes no descriptor itself. */
#pragma once

#include "servers/mcp/lines.h"
#include "servers/mcp/sessions.h"

struct server {
    struct sessions sessions;
    struct lines lines;
    struct outbox outbox;
    /* The version agreed by `initialize`, or NULL. */
    const char *handshake;
};

/* The options are borrowed. */
void server_init(struct server *server, const cellkeep_options *options, size_t max_sessions);
/* Takes the client's bytes, cut anywhere. */
void server_receive(struct server *server, const char *data, size_t size);
/* Stops every session first. Calls still under way get no answer. */
void server_free(struct server *server);
