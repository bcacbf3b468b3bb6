/* From libmicrohttpd's callbacks to a route: who is let in, and reading the body. */
#pragma once

#include "servers/http/exchange.h"

extern const struct route mcp_route, file_route, remote_route;

/* The access handler, with a struct http_server. */
enum MHD_Result routes_handle(void *server, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **context);
/* For MHD_OPTION_NOTIFY_COMPLETED. */
void routes_complete(void *unused, struct MHD_Connection *connection, void **context,
                     enum MHD_RequestTerminationCode code);
