#include "executors/places/host/host.h"

#include "executors/model/options.h"
#include "filetree/rules/file_rules.h"
#include "support/cleanup.h"

#include <string.h>

static void spare_folder(struct link *link)
{
    const char *path = options_spared_folder(link->options);
    /* Our own folder has to stay writable. */
    AUTO_FREE char *own = path ? realpath(link->host_supervisor->folder, NULL) : NULL;
    if (own && !path_below(own, path))
        stream_send(&link->stream, (struct packet){REQUEST_SPARE_FOLDER, .payload = path,
                                                   .size = (uint32_t)strlen(path) + 1});
}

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
    if (!stream_is_open(&place->link.stream))
        return fail_memory(error);
    spare_folder(&place->link);
    return CELLKEEP_OK;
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
