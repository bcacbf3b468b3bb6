/* Who sent a message, and how what comes of it gets back. Each transport makes its own. */
#pragma once

#include "support/json.h"

struct mcp_client;
struct request;

/* These may be called from any thread. */
struct mcp_transport {
    /* Takes over the text of one message, which has no newline. */
    void (*send)(struct mcp_client *client, struct buffer *text, bool is_answer);
    /* Whether something still waits for the client to read it. */
    bool (*is_behind)(struct mcp_client *client);
    /* May be NULL. Sees a well-formed request before it is served, and may answer it. Only a
     * request that has come this way outlasts mcp_serve_text. */
    void (*admit)(struct request *request, const char *method, const json_t *params);
    /* May be NULL. The last use that a request makes of its client. `answer` is the message that
     * was sent, or NULL if there was none. */
    void (*end)(struct request *request, const json_t *answer);
};

struct mcp_client {
    const struct mcp_transport *transport;
    struct sessions *sessions;
    const char *owner;
    /* Keeps its requests' ids apart from those of the owner's other clients. */
    const char *id_prefix;
    /* The transport has told this conversation from others, and `owner` is its alone. */
    bool is_chat;
    /* If not, other conversations may have the same owner, whatever the era. */
    bool shares_owner;
    /* The version agreed by `initialize`, or NULL. */
    _Atomic(const char *) handshake;
};
