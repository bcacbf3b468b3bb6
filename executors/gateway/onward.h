/* The connection that the caller makes for a client. libcurl resolves the name, once, and goes
 * through the caller's proxy; each address is checked as its socket is made. */
#pragma once

#include "executors/gateway/client.h"
#include "support/curl.h"

struct onward {
    const struct libcurl *curl;
    CURLM *multi;
    CURL *handle;
    struct client *client;
    /* The URL of the caller's proxy, or NULL. */
    const char *proxy;
    /* Its address is set once one has been refused. */
    struct refusal refusal;
    bool has_tried_an_address;
    /* When the client was last open, or got something. */
    int64_t wanted_at;
};

/* Readies a handle for an allowed target: for a request of `path`, or with NULL for a bare
 * connection. False when out of memory. Either way it must be closed, and not be moved. */
bool onward_open(struct onward *onward, struct client *client, const struct target *target,
                 const char *path);
/* Blocks. */
CURLcode onward_perform(struct onward *onward);
/* Records a failure if it was a refusal. Describes it, and returns the status for an answer. */
int onward_explain(struct onward *onward, CURLcode code, struct buffer *reason);
void onward_close(struct onward *onward);
