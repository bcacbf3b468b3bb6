#include "executors/docker/docker.h"

const struct place_ops docker_place = {0};

cellkeep_status docker_check_options(const cellkeep_options *options, cellkeep_error **error)
{
    (void)options;
    return fail(error, CELLKEEP_UNSUPPORTED, "this build cannot run containers");
}
