/* The proxies that builds and containers get, as variables in an object of strings. */
#pragma once

#include "executors/places/container/docker/engine.h"

/* Adds those that config.json has for this engine, without passwords. One that `variables` has, in
 * either letter case, is left as it is. Without `reaches_loopback`, those on the loopback address
 * are left out. */
cellkeep_status proxies_add_configured(json_t *variables, const struct engine *engine,
                                       bool reaches_loopback, cellkeep_error **error);
/* The same for a build, which for the rest gets those of this process. It has the passwords, which
 * Docker keeps out of the image. */
cellkeep_status proxies_add_for_build(json_t *variables, const struct engine *engine,
                                      cellkeep_error **error);
