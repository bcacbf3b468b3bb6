/* Who may use the server, and how much of it. Each owner has sessions, options and a pool of their
 * own, so no name, id or fork can lead to another's. */
#pragma once

#include "servers/http/capacity.h"
#include "servers/http/refusal.h"
#include "servers/http/remote/links.h"
#include "servers/http/settings.h"
#include "servers/http/tokens.h"
#include "sessions/quota.h"

#include <pthread.h>

struct owner {
    char name[MAX_OWNER_SIZE + 1];
    struct owners *owners;
    struct sessions *sessions;
    void *protocol_data;
    struct client_links links;
    /* That of sessions is not used, since they count themselves. */
    struct quota quotas[LIMIT_COUNT];
    atomic_size_t references;
    atomic_bool is_stopping;
};

/* In the order of their names. */
struct owner_list {
    struct owner **items;
    size_t count;
};

struct owners {
    const struct http_settings *settings;
    struct quota totals[LIMIT_COUNT];
    /* Measured once, before any code has run. */
    struct capacity capacity;
    /* Guards the rest, which only the thread that called owners_init changes. */
    pthread_mutex_t lock;
    struct tokens *tokens;
    struct owner_list list;
};

void owners_init(struct owners *owners, const struct http_settings *settings);
/* Reads the tokens. Blocks while it stops the sessions of owners who no longer have one. A failure
 * changes nothing. */
cellkeep_status owners_load(struct owners *owners, cellkeep_error **error);
/* Lets go of what was kept for sessions that have ended. */
void owners_sweep(struct owners *owners);
/* Blocks until every session has stopped. None opens afterwards. */
void owners_stop(struct owners *owners);
/* Every reference must have been given back. */
void owners_free(struct owners *owners);

/* The rest is for any thread. */

/* A reference to the token's owner, or NULL. */
struct owner *owners_find(struct owners *owners, const char *token);
/* The same by name, as long as that owner has a token. */
struct owner *owners_find_named(struct owners *owners, const char *name);
size_t owners_count_busy_sessions(struct owners *owners);
void owner_unref(struct owner *owner);
/* Takes from the owner's quota and from the server's, or from neither. */
bool owner_take(struct owner *owner, enum limit limit, size_t amount, struct refusal *refusal);
void owner_give(struct owner *owner, enum limit limit, size_t amount);
