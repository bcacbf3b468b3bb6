/* One request in plain HTTP, made anew by libcurl, and its answer. The connection ends with it, so
 * nothing that has not been checked can follow it to a server or to the caller's proxy. */
#pragma once

#include "executors/gateway/client.h"
#include "executors/gateway/request.h"

/* Blocks until it is over. */
void plain_http_serve(struct client *client, struct request *request);
