/* Alone in its file, so that a test program can link a choice of its own in its stead. */
#include "executors/places/docker/docker.h"
#include "executors/places/host/host.h"
#include "executors/places/kubernetes/kubernetes.h"

static cellkeep_status refuse(const cellkeep_options *options, cellkeep_error **error)
{
    (void)options;
    return fail(error, CELLKEEP_UNAVAILABLE, "this build has no sandbox");
}

const struct place_kind *place_kind_for(const cellkeep_options *options)
{
    static const struct place_kind no_sandbox = {.check = refuse};
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX))
        return &no_sandbox;
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_KUBERNETES))
        return &kubernetes_place;
    return cellkeep_options_flag(options, CELLKEEP_OPTION_DOCKER) ? &docker_place : &host_place;
}
