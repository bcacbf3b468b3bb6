/* Sockets that are carried on the stream, for a library that cannot reach them. */
#pragma once

#include "stream/protocol.h"

void sockets_connect(const struct packet *request);
/* Takes over a connection, unless it fails, and calls `on_end` once that is over. */
bool sockets_join(uint32_t channel, int fd, void (*on_end)(void *owner), void *owner);
/* Takes PACKET_DATA, PACKET_CREDIT or PACKET_END, if its channel is a socket's. */
void sockets_take(const struct packet *packet);
/* Tries again those at which nothing listened. True while there are any. */
bool sockets_retry(void);

bool sockets_connect_to_path(int fd, const char *path);
/* -1 on failure. */
int sockets_listen_at_path(const char *path);
