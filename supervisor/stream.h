/* The supervisor's end of the stream. */
#pragma once

#include "supervisor/common/protocol.h"

#include <stdbool.h>
#include <stddef.h>

/* `owner` is a descriptor that becomes readable when the owner has died, or -1. */
void wire_open(int owner);
/* False once the owner has gone. */
bool wire_is_open(void);
/* The payload is followed by a NUL, and lasts until the next call. */
bool wire_receive(struct packet *packet, char **payload);
void wire_report(enum packet_type type, uint32_t job, int32_t value, const void *data, size_t size);
