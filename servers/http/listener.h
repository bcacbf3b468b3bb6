/* The listening socket, and libmicrohttpd's threads on it. */
#pragma once

#include "servers/http/exchange.h"

/* Tells the operator where it listens. NULL on failure. */
struct MHD_Daemon *listener_start(struct http_server *server, cellkeep_error **error);
