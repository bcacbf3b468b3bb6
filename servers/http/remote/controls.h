/* The requests that are served at once, beside the operation under way. Each is safe to repeat. */
#pragma once

#include "servers/http/remote/feed.h"
#include "servers/http/remote/request.h"

/* If the request is one of them, serves it, ends the feed, and returns true. */
bool controls_serve(struct exchange *exchange, struct remote_request *request,
                    struct remote_feed *feed);
