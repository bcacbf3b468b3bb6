/* A client's bytes, carried to a server and back as they are. */
#pragma once

#include "executors/gateway/client.h"

/* Blocks until it is over. With `is_proxy`, the client has asked by CONNECT, and gets an answer. */
void tunnel_serve(struct client *client, const struct target *target, bool is_proxy);
