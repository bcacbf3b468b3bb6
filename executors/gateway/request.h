/* What code says to the proxy: the head of an HTTP/1 request, and the framing of its body. It is
 * untrusted, and none of it is passed on as it came. Nothing here reads or writes. */
#pragma once

#include "executors/gateway/target.h"
#include "support/buffer.h"

#include <stdint.h>

#define MAX_HEAD_SIZE (32 * KIB)
#define MAX_HEADERS 128

/* Where a body has got to. */
struct body {
    enum {
        BODY_ENDED,
        BODY_PLAIN,
        BODY_AT_CHUNK,
        BODY_IN_CHUNK,
        BODY_AFTER_CHUNK,
        BODY_AT_TRAILER,
        BODY_BROKEN,
    } step;
    /* Of a plain body or of a chunk. */
    int64_t left;
};

/* Its strings are in the head that was parsed. */
struct request {
    const char *method;
    struct target target;
    /* With the query; it may be empty. NULL for CONNECT. */
    const char *path;
    bool is_old_version;
    bool expects_continue;
    /* Those that are meant for the server. */
    struct header {
        const char *name, *value;
    } headers[MAX_HEADERS];
    size_t header_count;
    struct body body;
};

/* The size of the head, with its empty line; or 0 if that has not come yet. */
size_t request_head_size(const char *data, size_t size);
/* Takes a whole head apart, in place. Returns NULL, or a phrase on what is wrong with it. */
const char *request_parse(struct request *request, char *head, size_t size);
/* Moves up to `room` bytes of the body's content from the front of `input`. 0 means that more input
 * is needed, unless the step has become BODY_ENDED or BODY_BROKEN. */
size_t body_take(struct body *body, struct buffer *input, char *content, size_t room);
/* Whether a header is about one connection, and so goes no further. */
bool header_is_for_one_hop(const char *name, size_t size);
