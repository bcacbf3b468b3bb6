/* One connection to a session, on which an HTTP request sends its frames. A session of this process
 * is reached in the same way as one that has a socket. */
#pragma once

#include "servers/http/exchange.h"
#include "servers/socket/frames.h"

struct conversation {
    struct exchange *exchange;
    struct peer peer;
    /* When to give up on an answer, or NEVER. */
    int64_t deadline;
    /* The session's work goes on if the page is closed or loaded again. */
    bool outlasts_page;
};

#define AUTO_CONVERSATION CLEANUP(conversation_end) struct conversation

/* All of these refuse the exchange when they fail. `id` is one that the list has given. End the
 * conversation in either case. */
bool conversation_begin(struct conversation *conversation, struct exchange *exchange,
                        const char *id);
void conversation_end(struct conversation *conversation);
/* Sends a request as the person's, and waits for its answer. Takes over `header`, which may be
 * NULL. */
bool conversation_ask(struct conversation *conversation, const char *type, json_t *header,
                      const char *body, size_t size, struct socket_frame *reply);

/* The status of each session that the exchange may reach, with its "id". */
json_t *conversation_list_sessions(struct exchange *exchange);
