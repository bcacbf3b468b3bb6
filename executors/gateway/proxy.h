/* The HTTP proxy that code is given. */
#pragma once

#include "executors/gateway/client.h"

/* Reads one request, and refuses it or carries it out. Blocks until it is over. */
void proxy_serve(struct client *client);
