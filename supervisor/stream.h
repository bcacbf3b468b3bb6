/* The supervisor's end of the stream. It never waits for the library to read. */
#pragma once

#include "stream/packet.h"

bool stream_open(void (*serve)(const struct packet *request));
/* False once the library has gone. */
bool stream_is_open(void);
/* Reports wait here for the next stream_flush. */
struct buffer *stream_outgoing(void);
void stream_report(struct packet report);
void stream_flush(void);
