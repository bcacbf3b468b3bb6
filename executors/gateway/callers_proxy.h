/* The proxies through which the caller itself reaches the network. Their URLs may hold passwords.
 */
#pragma once

#include "executors/gateway/target.h"

/* Each may be NULL. */
struct callers_proxy {
    char *for_http, *for_tunnels;
    /* As in NO_PROXY. */
    char *exceptions;
};

/* From the environment. `fallback` is for where that has none, and may be NULL. False when out of
 * memory. */
bool callers_proxy_read(struct callers_proxy *proxy, const char *fallback);
void callers_proxy_free(struct callers_proxy *proxy);
/* The URL of the one to use, or NULL to connect directly. */
const char *callers_proxy_for(const struct callers_proxy *proxy, const struct target *target,
                              bool is_tunnel);
