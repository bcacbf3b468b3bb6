/* The keeper (undo/keeper.h) of a place that shares no folder, as a child of its supervisor. */
#pragma once

#include "stream/packet.h"

/* Passes a request on. UNDO_OPEN goes to a new keeper. */
void keeper_link_serve(const struct packet *request);
