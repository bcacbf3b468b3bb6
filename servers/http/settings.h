/* How the operator wants the server to run. All of it is borrowed. */
#pragma once

#include "sessions/sessions.h"

enum limit {
    LIMIT_SESSIONS,
    LIMIT_CALLS,
    LIMIT_CONNECTIONS,
    /* The rest are in bytes. */
    LIMIT_REQUEST_SIZE,
    LIMIT_UPLOAD_SIZE,
    LIMIT_DOWNLOAD_SIZE,
};
#define LIMIT_COUNT (LIMIT_DOWNLOAD_SIZE + 1)

static inline bool limit_is_size(enum limit limit)
{
    return limit >= LIMIT_REQUEST_SIZE;
}

/* As in the flags --max-NAME and --max-total-NAME. */
static inline const char *limit_name(enum limit limit)
{
    static const char *const names[LIMIT_COUNT] = {"sessions",     "calls",       "connections",
                                                   "request-size", "upload-size", "download-size"};
    return names[limit];
}

/* In bytes. Zero leaves one to be fitted to the machine. */
struct shared_limit {
    size_t each_owner, total;
};

struct exchange;
struct owner;

/* A further protocol on the same port, which keeps something of its own for each owner. */
struct http_protocol {
    /* For a request that no other route takes. NULL if it is not this protocol's either. */
    const struct route *(*find_route)(const struct exchange *exchange, const char *url);
    /* Makes the owner's `protocol_data`. NULL when out of memory. */
    void *(*open)(struct owner *owner);
    /* Each comes just before the same is done to the owner's sessions. */
    void (*stop)(void *data);
    void (*free)(void *data);
};

struct http_settings {
    const struct http_protocol *protocol;
    /* The route of the server's own page for this address, or NULL. */
    const struct route *(*find_page)(const char *url);
    /* There is no other route, and owners have no sessions. */
    bool has_only_pages;
    /* What each owner's own are made from. */
    struct session_settings sessions;
    struct {
        size_t each_owner, total;
    } limits[LIMIT_COUNT];
    struct shared_limit memory, disk;

    /* HOST:PORT */
    const char *listen;
    const char *tokens_file;
    /* Both or neither. */
    const char *certificate_file, *key_file;
    /* These end with NULL. */
    const char **server_names, **origins;
    /* May be NULL. */
    const char *session_header;
    /* In seconds. */
    double connection_timeout, drain_timeout;

    /* Tells the operator something. */
    PRINTF(1) void (*notice)(const char *format, ...);
};
