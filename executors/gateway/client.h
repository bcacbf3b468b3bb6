/* One connection from code, as the thread that serves it has it. These functions block. */
#pragma once

#include "executors/gateway/policy.h"
#include "executors/gateway/refusals.h"
#include "support/clock.h"

/* For a request's head, and for a server to answer a client that has closed its side. */
#define CLIENT_PATIENCE (30 * SECOND)

struct client {
    int fd;
    /* Readable once all is to end. */
    int stop;
    const struct policy *policy;
    struct refusals *refusals;
    /* What has come and not been used. */
    struct buffer input;
};

/* Adds to the input, up to its ceiling. False at the end, the stop or the deadline. */
bool client_read(struct client *client, int64_t deadline);
bool client_write(struct client *client, const char *data, size_t size);
/* The proxy's own answer. `reason` is one line. */
void client_answer(struct client *client, int status, const char *reason);
/* These two do not block. */
bool client_must_stop(const struct client *client);
bool client_has_closed(const struct client *client);
/* Before closing: ends the output, and gives the client a moment to finish sending. A close with
 * input unread could cost it the answer. */
void client_linger(struct client *client);
