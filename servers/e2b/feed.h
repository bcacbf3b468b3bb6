/* The body of a response that another thread writes while it is sent. */
#pragma once

#include "servers/http/exchange.h"

struct feed;

/* `pulse` is sent after a long silence, so that proxies keep the connection open. */
struct feed *feed_new(struct exchange *exchange, const struct buffer *pulse);
void feed_free(struct feed *feed);

/* These two are for the exchange's thread. The second says that nobody reads any more. */
bool feed_respond(struct feed *feed, const char *type);
void feed_abandon(struct feed *feed);

/* Never waits, so a writer with more to come calls feed_await_room. */
void feed_write(struct feed *feed, const struct buffer *piece);
/* Waits for a moment at most. False if the client is still far behind. */
bool feed_await_room(struct feed *feed);
/* Unless it is whole, the connection is broken off after what has been written. */
void feed_end(struct feed *feed, bool is_whole);
