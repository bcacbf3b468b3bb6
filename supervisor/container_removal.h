/* One request to send when the owner has gone: the one that removes its container. */
#pragma once

#include "stream/protocol.h"

/* Replaces any earlier one. Without an address there is none. */
void container_removal_set(const struct packet *order);
/* Sends it and waits, for a bounded time, for the answer. */
void container_removal_send(void);
