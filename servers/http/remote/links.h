/* What the server remembers of an owner's clients. A link is one client's tie to one life of a
 * session: its id is good until that session ends, and so never after a restart of the server. */
#pragma once

#include "sessions/sessions.h"

#include <pthread.h>

#define LINK_ID_SIZE 33

struct client_link {
    struct client_link *next;
    char id[LINK_ID_SIZE];
    char *scope;
    struct session *session;
    double lease;
    /* No operation with this number or a lower one begins any more. */
    json_int_t number;
    /* That operation's feed; NULL if it never began, or the client has all of it. */
    struct remote_feed *feed;
    /* Likewise, of the lines of input. */
    json_int_t input_number;
};

struct client_links {
    /* Taken before any lock of the sessions, and never by their threads. */
    pthread_mutex_t lock;
    struct client_link *first;
};

#define CLIENT_LINKS_NONE ((struct client_links){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Forgets those whose sessions have ended. After sessions_stop, that is all of them. */
void client_links_sweep(struct client_links *links);

/* The rest is with the lock held. */

/* The newest for that name, or NULL. Its session may have ended. */
struct client_link *client_links_find(struct client_links *links, const char *scope,
                                      const char *name);
/* Takes over the reference to the session. NULL when out of memory. */
struct client_link *client_links_add(struct client_links *links, const char *scope,
                                     struct session *session);
/* `feed` may be NULL. */
void client_link_advance(struct client_link *link, json_int_t number, struct remote_feed *feed);
