/* One request to send when the owner has gone: the one that removes its container. */
#pragma once

#include <stddef.h>

/* Replaces any earlier one. Without an address there is none. */
void container_removal_set(const char *payload, size_t address_size, size_t size, unsigned wait_ms);
/* Sends it and waits, for a bounded time, for the answer. */
void container_removal_send(void);
