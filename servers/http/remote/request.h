/* What the Python package asks of a session when it has a `url`
 * (docs/internals/remote-protocol.md). All of it is untrusted. */
#pragma once

#include "servers/socket/frames.h"
#include "sessions/sessions.h"
#include "support/text.h"

#define REMOTE_PROTOCOL 1

struct remote_request {
    /* As over a session's socket: the header is all of the request, and the body its "text". */
    struct socket_frame frame;
    /* These two point into the header. The link is empty if there is none. */
    const char *session, *link;
    /* Of an operation. A client counts up, and the server begins none twice. */
    json_int_t number;
};

/* Free the request even after a failure. */
cellkeep_status remote_request_read(struct remote_request *request, const char *json, size_t size,
                                    cellkeep_error **error);
void remote_request_free(struct remote_request *request);
static inline bool remote_request_is(const struct remote_request *request, const char *type)
{
    return text_equals(request->frame.type, type);
}

/* NULL unless the value is a string without a NUL. */
const char *remote_text(const json_t *value);
/* Replaces the executor's tools as the request's "tools" and "removed" say, or changes nothing.
 * For session_use_executor. */
cellkeep_status remote_set_tools(cellkeep_executor *executor, void *request,
                                 cellkeep_error **error);
