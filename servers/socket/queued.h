/* The requests that wait in a session's queue: from a frame to a call, and from its events and
 * outcome to frames. */
#pragma once

#include "servers/socket/caller.h"

/* May take the request over, and then leaves it empty. */
void queued_submit(struct caller *caller, struct socket_frame *request);
