/* The way out of one place and its forks: a thread that takes the connections that code makes, and
 * gives each a thread of its own. So no look-up blocks a round, and a download goes on while the
 * caller does not dispatch. */
#pragma once

#include "executors/gateway/policy.h"
#include "executors/gateway/refusals.h"
#include "support/loop.h"

struct gateway;
struct link;

/* Reads the policy, and listens on the loopback of a place whose stream is open. `given` is as
 * for policy_read. */
struct gateway *gateway_new(struct link *link, const json_t *given, cellkeep_error **error);
const struct policy *gateway_policy(const struct gateway *gateway);
struct refusals *gateway_refusals(struct gateway *gateway);
int gateway_proxy_port(const struct gateway *gateway);

struct gateway *gateway_share(struct gateway *gateway);
/* Whether it has ever had a second user. */
bool gateway_is_shared(const struct gateway *gateway);
/* True for the last user, for whom it now ends every connection. Each user then frees it. */
bool gateway_release(struct gateway *gateway);
/* Call in each round. True once its threads have ended, or past the deadline. */
bool gateway_await(struct gateway *gateway, struct loop *loop, int64_t deadline);
/* Threads that are left end alone. */
void gateway_free(struct gateway *gateway);
