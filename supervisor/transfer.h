/* The far end of transfers; see common/transfer_messages.h. */
#pragma once

#include "stream/protocol.h"

void transfer_serve(const struct packet *packet);
/* Whether there is something to send, and room for it. */
bool transfer_can_advance(void);
/* Sends a little. */
void transfer_advance(void);
/* Drops the transfer under way, and the file that it has not finished. */
void transfer_close(void);
