#include "executors/core/headroom.h"

#include "support/buffer.h"
#include "support/error.h"
#include "support/room.h"

#include <sys/param.h>

/* A start takes some for a moment, and so does each running block: hence a share of all, too. */
#define SPARE_SHARE 32
#define SPARE_DESCRIPTORS 48
#define SPARE_TASKS 32
#define SPARE_MEMORY ((size_t)64 * MIB)
/* With less than this free, kernels give up their history and large checkpoints
 * (front/pressure.py). */
#define KERNELS_SHARE 8
#define KERNELS_MOST ((size_t)GIB)

static bool is_short(struct room room, size_t spare)
{
    return room.free < spare + room.limit / SPARE_SHARE;
}

cellkeep_status headroom_check(const cellkeep_options *options, cellkeep_error **error)
{
    struct room room = room_for_descriptors();
    if (is_short(room, SPARE_DESCRIPTORS))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "another session would leave too few descriptors, with %zu of %zu free; stop "
                    "some sessions, or raise `ulimit -n`",
                    room.free, room.limit);
    /* A container runs outside this process's control groups, and perhaps on another machine. */
    if (cellkeep_options_place_is(options, CELLKEEP_PLACE_CONTAINER))
        return CELLKEEP_OK;
    room = room_for_tasks();
    if (is_short(room, SPARE_TASKS))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "another session would leave too few processes, with %zu of %zu free; stop "
                    "some sessions",
                    room.free, room.limit);
    room = room_in_memory();
    if (room.free < SPARE_MEMORY + MIN(room.limit / KERNELS_SHARE, KERNELS_MOST))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "another session would leave too little memory, with %zu of %zu MiB free; stop "
                    "some sessions",
                    room.free / MIB, room.limit / MIB);
    return CELLKEEP_OK;
}
