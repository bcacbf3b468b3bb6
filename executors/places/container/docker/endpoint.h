/* Where the engine listens, found as the docker command finds it. */
#pragma once

#include "support/curl.h"

#include <jansson.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

/* It holds no pointer, so that it can be sent to another process. Texts are empty where unused. */
struct endpoint {
    /* As the user would write it, such as unix:///var/run/docker.sock. */
    char name[1024];
    /* What each request's path is added to. */
    char url[1040];
    /* Only for an engine that may be on this machine, and that a plain connection reaches. */
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in loopback;
    } address;
    socklen_t address_size;
    struct {
        bool is_on, skips_verify;
        char authority[PATH_MAX], certificate[PATH_MAX], key[PATH_MAX];
    } tls;
    struct ssh_target {
        char user[1024], host[1024], port[8], socket[1024];
    } ssh;
};

cellkeep_status endpoint_find(struct endpoint *endpoint, const struct libcurl *curl,
                              cellkeep_error **error);
/* A JSON file in the docker command's own folder; an empty object if there is none. */
json_t *docker_config_read(const char *name, cellkeep_error **error);
