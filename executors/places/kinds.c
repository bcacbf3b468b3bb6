/* Alone in its file, so that a test program can link a choice of its own in its stead. */
#include "executors/model/options.h"
#include "executors/places/container/docker/docker.h"
#include "executors/places/container/kubernetes/kubernetes.h"
#include "executors/places/forked/isolated.h"
#include "executors/places/host/host.h"
#include "executors/places/sandbox/sandbox.h"

const struct place_kind *place_kind_for(const cellkeep_options *options)
{
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX))
        return &sandbox_place;
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_KUBERNETES))
        return &kubernetes_place;
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_DOCKER))
        return &docker_place;
    return options_isolated_at(options) ? &isolated_host_place : &host_place;
}
