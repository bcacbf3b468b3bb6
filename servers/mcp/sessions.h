/* The server's sessions, by name. */
#pragma once

#include "servers/mcp/session.h"

#define MAX_SESSIONS 256

struct sessions {
    const cellkeep_options *options;
    /* Borrowed; may be NULL. */
    cellkeep_pool *pool;
    size_t limit;
    size_t count;
    struct mcp_session *all[MAX_SESSIONS];
};

/* Answers the request at once, or takes it over to answer later. */
void sessions_call(struct sessions *sessions, struct request *request, enum tool tool,
                   json_t *arguments);
void sessions_cancel(struct sessions *sessions, const json_t *id);
/* Does what can be done now. Returns when to call again, if no descriptor is readable before. */
int64_t sessions_advance(struct sessions *sessions);
/* Blocks while they stop. */
void sessions_close(struct sessions *sessions);
