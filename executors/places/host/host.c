#include "executors/places/host/host.h"

static cellkeep_status host_open(struct place *place, cellkeep_error **error)
{
    /* Named folders tell that the supervisor has been used, and so has failed. */
    if (place->link.inner[WORK_FOLDER])
        TRY(host_supervisor_respawn(place->link.host_supervisor, place->env, error));
    else
        TRY(link_name_folders(&place->link, place->link.outer[WORK_FOLDER],
                              place->link.outer[RUN_FOLDER], error));
    place->shares_pids = true;
    stream_open(&place->link.stream, place->link.host_supervisor->fd);
    return stream_is_open(&place->link.stream) ? CELLKEEP_OK : fail_memory(error);
}

const struct place_kind host_place = {
    .traits = {.shares_folders = true,
               .started_thing = "supervisor",
               .has_our_programs = true,
               .is_bare_host = true,
               .lifeline = "supervisor"},
    .delay = "the supervisor did not answer",
    .open = host_open,
};
