/* The requests that wait in a session's queue: from a frame to a call, and from its events and
 * outcome to frames. */
#pragma once

#include "servers/socket/caller.h"

/* Fills in what the call's operation takes. The call points into the request, and may take its
 * body. A request on files names the caller's own, which the call then opens. */
cellkeep_status queued_read_arguments(struct call *call, struct socket_frame *request,
                                      cellkeep_error **error);
/* May take the request over, and then leaves it empty. */
void queued_submit(struct caller *caller, struct socket_frame *request);
