/* One connection to an engine, by whatever way its endpoint says. It is made when first needed, and
 * again if it has ended, so that many requests cost one handshake. */
#pragma once

#include "executors/places/container/docker/ssh.h"

#include <stdatomic.h>

struct dial {
    const struct libcurl *curl;
    struct endpoint endpoint;
    CURLM *multi;
    /* Of the latest request. */
    CURL *handle;
    struct ssh ssh;
    /* For ssh: where libcurl connects, and a descriptor of its file, which has no name; or -1. */
    int listener, listener_file;
    /* It carries a container's stream, whose heartbeats decide how long a silence may last. */
    bool is_for_stream;
    /* The engine has answered at least once. */
    bool was_answered;
    /* libcurl's words for the latest failure. */
    char failure[CURL_ERROR_SIZE];
};

/* NULL when out of memory. */
struct dial *dial_new(const struct libcurl *curl, const struct endpoint *endpoint);
void dial_free(struct dial *dial);
DEFINE_CLEANUP(dial)

/* Lends a handle for a request until the next one. NULL when out of memory. */
CURL *dial_prepare(struct dial *dial, const char *path);
/* Makes the request. It gives up when no byte has moved for `patience`, or once `abandoned`, which
 * may be NULL, is set. */
CURLcode dial_perform(struct dial *dial, int64_t patience, const atomic_bool *abandoned);
