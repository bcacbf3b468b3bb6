#include "executors/places/host/host.h"

#include <string.h>

static cellkeep_status host_open(struct place *place, cellkeep_error **error)
{
    /* The inner paths tell that the keeper's supervisor has been used, and so has failed. */
    if (place->inner_work_dir) {
        TRY(keeper_respawn(place->keeper, place->env, error));
    } else {
        place->inner_work_dir = strdup(place->work_dir);
        place->inner_run_dir = strdup(place->run_dir);
    }
    if (!place->inner_work_dir || !place->inner_run_dir)
        return fail_memory(error);
    place->shares_pids = true;
    link_open(&place->link, place->loop, place->keeper->fd);
    return place->link.fd < 0 ? fail_memory(error) : CELLKEEP_OK;
}

const struct place_ops host_place = {.open = host_open};
