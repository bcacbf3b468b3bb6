/* The requests of a watcher, which are answered at once and beside the queue. */
#pragma once

#include "servers/socket/caller.h"

#define WATCHING_REQUESTS "look entry hold"

void watching_serve(struct caller *caller, const struct socket_frame *request);
