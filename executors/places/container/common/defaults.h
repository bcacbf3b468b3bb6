/* What holds in a container, whether an engine or a cluster runs it. */
#pragma once

#include "support/error.h"

#include <jansson.h>

#define INNER_RUN_DIR "/run/cellkeep"
/* Holds the supervisor, and a home for a user whom the image does not know. */
#define INNER_OWN_DIR "/.cellkeep"

/* Pinned, since the day that a new Python comes out it has few wheels and no tests with us. */
#define BASE_IMAGE "python:3.14-slim"

cellkeep_status image_check_name(const char *image, cellkeep_error **error);
/* As code sees it. */
const char *container_work_dir(const cellkeep_options *options);
const char *container_network(const cellkeep_options *options);
bool container_is_offline(const cellkeep_options *options);
/* Adds to an image's variables what pip needs in a container. */
void container_allow_installing(json_t *env, bool needs_home);
