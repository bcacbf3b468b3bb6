/* Sockets at which code calls the library. */
#pragma once

#include "stream/protocol.h"

/* Serves REQUEST_LISTEN. */
void listeners_open(const struct packet *request);
/* Serves REQUEST_STOP_LISTENING. Connections that have been made go on. */
void listeners_close(const struct packet *request);
