/* The background process that serves a session, and the sessions forked from it. */
#pragma once

#include "servers/socket/address.h"
#include "servers/socket/frames.h"
#include "servers/socket/journal.h"

#include <stdint.h>

struct caller {
    struct caller *next;
    /* NULL once the session has ended, or has ended for this caller. */
    struct session *session;
    struct peer peer;
    /* The request that awaits its turn, and its place in the queue. */
    struct frame waiting;
    uint64_t ticket;
    bool awaits_stop;
    /* The part of the journal that an export has still to send. */
    bool is_exporting;
    size_t export_offset, export_end;
    /* Events are being left out, since it does not keep up. */
    bool is_behind;
    int64_t dismiss_at;
};

struct session {
    struct session *next;
    struct server *server;
    struct listener listener;
    /* NULL while the fork that makes it is under way. */
    cellkeep_executor *executor;
    enum {
        SESSION_STARTING,
        SESSION_LIVE,
        SESSION_STOPPING,
        SESSION_ENDED
    } phase;
    struct journal journal;
    size_t blocks;
    /* In seconds; 0 is none. */
    double idle_timeout;
    int64_t last_used;

    /* The request under way, and who gets its reply if that caller is still there. */
    struct frame request;
    struct caller *served;
    /* The session that it is making. */
    struct session *fork;
    /* A caller who keeps the turn between its requests. */
    struct caller *holder;
};

struct server {
    struct session *sessions;
    struct caller *callers;
    uint64_t tickets;
    /* Lack of descriptors stops accepting for a moment. */
    int64_t accept_at;
};

/* Starts a server in the background, and gives a connection to it. The first request on that must
 * be "start"; if the connection ends before that has succeeded, so does the session. */
cellkeep_status server_spawn(const char *name, const cellkeep_options *options, double idle_timeout,
                             int *fd, cellkeep_error **error);

/* Claims the name, and adds a session that has no executor yet. */
struct session *session_new(struct server *server, const char *name, double idle_timeout,
                            cellkeep_error **error);
void session_free(struct session *session);
/* Begins the request whose turn it is, or ends the session if it has been idle too long. Returns
 * when it next needs to be called. */
int64_t session_advance(struct session *session);
/* For when the executor's descriptor is readable. */
void session_dispatch(struct session *session);
void session_stop(struct session *session);
/* Cancels the request under way. False if there is none. */
bool session_cancel(struct session *session);
json_t *session_status(const struct session *session);

/* Takes over `fd`. */
struct caller *caller_new(struct session *session, int fd);
/* Cancels whatever it had asked for. */
void caller_free(struct caller *caller);
/* Reads and writes what the socket allows, and acts on requests. */
void caller_serve(struct caller *caller);
/* Tells it that the session has ended. */
void caller_dismiss(struct caller *caller);
/* These accept a NULL caller, who has left. caller_reply takes over `value`. */
void caller_reply(struct caller *caller, json_t *value);
void caller_fail(struct caller *caller, const cellkeep_error *error);
void caller_relay(struct caller *caller, cellkeep_event *event);
