/* From a client's request to a call in a session's queue, and from its events and outcome to a
 * feed. */
#pragma once

#include "servers/http/remote/feed.h"
#include "servers/http/remote/request.h"

/* The name under which a client's calls are cancelled. */
#define REMOTE_CALLER "remote"

/* Submits the call to `session`, or with NULL to the one that the request names. The feed then
 * ends in any case. The call outlasts the exchange, so it takes over the request's frame, the
 * uploaded data, and what the exchange holds of the limits on both and on calls. */
void operation_submit(struct exchange *exchange, struct remote_request *request,
                      struct session *session, struct remote_feed *feed);
