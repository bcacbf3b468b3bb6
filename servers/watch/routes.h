/* The page that shows sessions, and the requests that it makes. */
#pragma once

#include "servers/http/exchange.h"

/* The page's own files, which hold nothing of any session and so need no token. */
extern const struct route watch_page_route;
/* POST /watch/api/ACTION, with JSON in the header Cellkeep-Arguments, and code, a name or a file as
 * the body. */
extern const struct route watch_action_route;

/* For the settings' `find_page`. */
const struct route *watch_find_route(const char *url);
