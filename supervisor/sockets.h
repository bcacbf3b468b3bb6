/* A kernel's sockets, carried on the stream for a library that cannot reach them. */
#pragma once

#include "supervisor/common/protocol.h"

void sockets_connect(const struct packet *request);
/* Takes PACKET_DATA, PACKET_CREDIT or PACKET_END, if its channel is a socket's. */
void sockets_take(const struct packet *packet);
/* Tries again those at which nothing listened. True while there are any. */
bool sockets_retry(void);
