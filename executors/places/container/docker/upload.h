/* What cellkeep puts into a container before it starts: the supervisor, and the user's folders. */
#pragma once

#include "executors/places/container/docker/settings.h"

cellkeep_status upload_own_files(struct engine *engine, const char *container,
                                 const struct settings *settings, cellkeep_error **error);
