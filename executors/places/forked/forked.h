/* The place of a forked session: inside another executor's place, under a supervisor of its own,
 * which the forked kernel starts and which calls in through a socket. */
#pragma once

#include "executors/places/place.h"

/* Turns a closed place into a guest of `source`, and sets `socket` to the path, as `source` sees
 * it, at which the supervisor must call. With `fresh`, it gets folders of its own. */
cellkeep_status guest_place_prepare(struct place *place, const struct place *source, bool fresh,
                                    char **socket, cellkeep_error **error);
