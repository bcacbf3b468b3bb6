/* One session's socket and its callers, on a thread of their own. The thread lasts until the
 * session has ended and its callers have heard so. */
#pragma once

#include "servers/socket/address.h"
#include "sessions/sessions.h"

/* All those of one process. */
struct services {
    struct sessions *sessions;
    atomic_size_t count;
    /* Callers that own their sessions. What a person has forked from those goes with the last. */
    atomic_size_t owners;
    /* Rung when either count falls to 0. */
    int all_ended;
};

/* Claims the name and opens a session. After a success, `starter_fd` is its first caller's. */
cellkeep_status service_open_first(struct services *services, const char *name, int starter_fd,
                                   cellkeep_error **error);
/* Likewise for the session that a CALL_FORK in `source` is to fill. */
cellkeep_status service_open_fork(struct session *source, struct call *call, const char *name,
                                  cellkeep_error **error);

/* Gives a socket to a session that another server has opened, under its name after the prefix, or
 * under the first free name like that. */
cellkeep_status service_publish(struct session *session, const char *prefix,
                                cellkeep_error **error);
/* Notes that a caller now owns the session. False for one that another server has opened. */
bool service_take_owner(struct session *session);
/* A connection as to its socket, for a caller in this process; or -1. */
int service_connect(struct session *session);
