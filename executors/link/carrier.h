/* A thread that moves a remote place's stream between its link and a local socket. It does what
 * must go on while the caller does not dispatch: the heartbeats, the connections that code makes to
 * the library, and the streams of forks, each of which travels as one channel and may outlive its
 * source. */
#pragma once

#include "executors/link/remote_link.h"
#include "stream/protocol.h"
#include "support/loop.h"

struct carrier;

/* Takes over the link, whatever happens, and sets `socket` to the caller's end of the stream.
 * Either end lets go after `patience` of silence. NULL, with errno, on failure. */
struct carrier *carrier_new(struct remote_link *link, int64_t patience, int *socket);
/* Has the far end listen at `path` before it sees any later request, and returns a socket that
 * leads to whoever connects there; or -1 with errno. The caller becomes one more user. */
int carrier_add_fork(struct carrier *carrier, const char *path);
/* Sends a REQUEST_LISTEN before any later request, and returns its channel; 0 when out of memory.
 * For each connection, a socket is made and its descriptor written to `pipe` as an int. */
uint32_t carrier_listen(struct carrier *carrier, struct packet request, int pipe);
/* Must follow, and may do so after carrier_free. */
void carrier_stop_listening(struct carrier *carrier, uint32_t channel);
/* Closes the link, for all users. */
void carrier_cut(struct carrier *carrier);
/* True for the last user, for whom the link is now cut. Each user then frees it. */
bool carrier_release(struct carrier *carrier);
/* Call in each round. True once the link has been closed, or past the deadline. */
bool carrier_await(struct carrier *carrier, struct loop *loop, int64_t deadline);
/* A link that is still closing does so alone. */
void carrier_free(struct carrier *carrier);
