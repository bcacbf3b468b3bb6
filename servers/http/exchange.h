/* One request and its response. Each connection has a thread, so all here may block. */
#pragma once

#include "servers/http/chats.h"
#include "servers/http/connections.h"
#include "servers/http/journal.h"
#include "servers/http/tokens_watch.h"

/* What all exchanges share. */
struct http_server {
    const struct http_settings *settings;
    struct owners owners;
    struct tokens_watch tokens_watch;
    struct connections connections;
    struct journal journal;
    atomic_bool is_draining;
    /* The one that it listens on. */
    unsigned port;
};

struct exchange;

struct route {
    /* With a last '/', all that begins so. */
    const char *path;
    /* As in the header Allow. */
    const char *methods;
    /* It needs no token, and answers to any Host. */
    bool is_public;
    /* Its refusals are JSON-RPC errors, not text. */
    bool speaks_rpc;
    /* The server's own page may call it, without --allow-origin. */
    bool is_for_own_page;
    /* May be NULL. Sees the headers, and may refuse or set `keeps_body`. */
    bool (*begin)(struct exchange *exchange, const char *url);
    /* Has the whole request, and responds or refuses. */
    bool (*serve)(struct exchange *exchange);
    /* May be NULL. Comes last if `data` is set, however the exchange has ended. */
    void (*end)(struct exchange *exchange);
    /* May be NULL, for an owner's bearer token. Sets the exchange's owner, or refuses. */
    bool (*identify)(struct exchange *exchange, const char *url);
    /* May be NULL. Makes the body of a refusal. */
    json_t *(*describe_refusal)(const struct exchange *exchange);
};

struct exchange {
    struct http_server *server;
    struct MHD_Connection *connection;
    const char *method;
    const struct route *route;
    /* NULL until a token has named one. */
    struct owner *owner;
    /* What --session-header has, or NULL. */
    const char *chat;
    /* Whose sessions the request can reach: the owner's own, or that chat's. */
    char scope[SCOPE_SIZE];
    /* Set if the request came from a page that may read the response. */
    const char *origin;
    /* The response's Content-Security-Policy; NULL for one that allows nothing. */
    const char *policy;
    /* The route's own. */
    void *data;

    enum {
        BODY_UNWANTED,
        BODY_IN_MEMORY,
        BODY_IN_FILE
    } keeps_body;
    struct buffer body;
    int body_file;
    size_t body_size;

    size_t held[LIMIT_COUNT];
    struct refusal refusal;
    /* When a request that was refused half-way is no longer read; or NEVER. */
    int64_t cut_off_at;
    /* It was answered before its body had come. */
    bool is_unread;
    /* It was refused, and its small body is kept only so that the answer can have its id. */
    bool awaits_id;
};

struct header {
    const char *name, *value;
};

/* NULL if there is none. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Raises what the exchange holds of a limit to `amount`, or refuses. */
bool exchange_hold(struct exchange *exchange, enum limit limit, size_t amount);
void exchange_release(struct exchange *exchange, enum limit limit);
/* Sleeps until the bell rings, which it then clears, or until the deadline. False if the client has
 * gone. */
bool exchange_wait(const struct exchange *exchange, int bell, int64_t deadline);
/* The same whatever the client does. */
void exchange_wait_for_bell(int bell);

/* Takes over the response, which may be NULL for lack of memory. `headers` ends with an empty one
 * and may be NULL; one without a value is left out. */
bool exchange_respond(struct exchange *exchange, unsigned status, const char *type,
                      struct MHD_Response *response, const struct header *headers);
bool exchange_respond_text(struct exchange *exchange, unsigned status, const char *type,
                           const char *text, const struct header *headers);
bool exchange_respond_refusal(struct exchange *exchange);
/* Tells the operator of a refusal. */
void exchange_log_refusal(struct exchange *exchange, const struct refusal *refusal);
/* These fill in a refusal, and return false. The first says what errno does. */
bool refuse_for_errno(struct refusal *refusal, const char *failure);
bool refuse_for_drain(struct refusal *refusal);
