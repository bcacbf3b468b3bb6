/* Going over all of one owner's files in the store, for expiry and the quota. Both block. */
#pragma once

#include "sessions/slot.h"
#include "sessions/store.h"

/* Removes the saves that have expired, if the store wrote them and no other session has them. Each
 * is told to whoever runs the server and at its session's next start, and those beside `own` also
 * in a line of `news`. The newest save of `own` is spared once its session has known it. */
void sweep_expired(const struct store_settings *store, const char *owner, struct slot *own,
                   struct buffer *news);
/* The bytes of the quota that are left. The file at `left_out`, unless NULL, does not count. */
size_t sweep_room(const struct store_settings *store, const char *owner, const char *left_out);
