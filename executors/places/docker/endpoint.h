/* Where the engine listens, found as the docker command finds it. */
#pragma once

#include "support/error.h"

#include <jansson.h>
#include <netinet/in.h>
#include <sys/un.h>

struct endpoint {
    /* As the user would write it, such as unix:///var/run/docker.sock. */
    char name[160];
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in loopback;
    } address;
    socklen_t address_size;
};

cellkeep_status endpoint_find(struct endpoint *endpoint, cellkeep_error **error);
/* A JSON file in the docker command's own folder; an empty object if there is none. */
json_t *docker_config_read(const char *name, cellkeep_error **error);
