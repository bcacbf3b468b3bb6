/* Comparing the container that an engine has made with the one that was asked for. An engine may
 * drop a setting without a word, or add one from its own configuration. */
#pragma once

#include "executors/places/container/docker/engine.h"

/* Refuses a container that differs from `asked`, the body that created it, in a setting that
 * protects the host or that an option sets. For one that has yet to start. */
cellkeep_status inspection_check(struct engine *engine, const char *id, const json_t *asked,
                                 cellkeep_error **error);
