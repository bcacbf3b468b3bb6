#include "executors/places/host/host.h"

static cellkeep_status host_open(struct place *place, cellkeep_error **error)
{
    struct workspace *workspace = &place->workspace;
    /* Named folders tell that the supervisor has been used, and so has failed. */
    if (workspace->inner[WORK_FOLDER])
        TRY(host_supervisor_respawn(place->host_supervisor, place->env, error));
    else
        TRY(workspace_set_folders(workspace, workspace->outer[WORK_FOLDER],
                                  workspace->outer[RUN_FOLDER], error));
    place->shares_pids = true;
    stream_open(&place->stream, place->host_supervisor->fd);
    return stream_is_open(&place->stream) ? CELLKEEP_OK : fail_memory(error);
}

const struct place_kind host_place = {
    .traits = {.has_our_programs = true, .is_bare_host = true, .lifeline = "supervisor"},
    .shares_folders = true,
    .started_thing = "supervisor",
    .delay = "the supervisor did not answer",
    .open = host_open,
};
