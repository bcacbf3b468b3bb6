/* Connections that begin in a place, and are served in the executor's rounds. */
#pragma once

#include "executors/places/place.h"

/* A Unix socket in the place's run folder, to which code there may connect any number of times.
 * Call in any phase. It listens whenever the place is open, from before the init command, and
 * keeps its name when the place reopens. NULL when out of memory. */
struct place_listener *place_listen(struct place *place);
/* Before place_free. Connections that were accepted go on. */
void place_listener_free(struct place_listener *listener);
/* A new string: the socket as code sees it. NULL until the place has named its folders. */
char *place_listener_path(const struct place_listener *listener);
/* Call in each round until it gives -1. A connection is a stream socket that does not block, and
 * is the caller's to close. */
int place_listener_accept(struct place_listener *listener);
