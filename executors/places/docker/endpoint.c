#include "executors/places/docker/endpoint.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sodium.h>
#include <stdio.h>

#define DEFAULT_SOCKET "/var/run/docker.sock"
#define DEFAULT_PORT 2375

json_t *docker_config_read(const char *name, cellkeep_error **error)
{
    AUTO_FREE char *path = path_under_home("DOCKER_CONFIG", ".docker", name);
    AUTO_BUFFER text = BUFFER(16 * MIB);
    /* Like the docker command, go on without a file that is missing or is someone else's. */
    if (!path || !file_read(path, &text) || !text.size)
        return json_object();
    json_error_t problem;
    json_t *config = json_read(text.data, text.size, &problem);
    if (!config)
        fail(error, CELLKEEP_UNAVAILABLE, "%s, line %d, is not JSON", path, problem.line);
    return config;
}

static cellkeep_status parse(struct endpoint *endpoint, const char *name, cellkeep_error **error)
{
    *endpoint = (struct endpoint){0};
    snprintf(endpoint->name, sizeof endpoint->name, "%s", name);
    if (text_starts(name, "unix://")) {
        struct sockaddr_un *local = &endpoint->address.local;
        local->sun_family = AF_UNIX;
        endpoint->address_size = sizeof *local;
        if (snprintf(local->sun_path, sizeof local->sun_path, "%s", name + strlen("unix://")) >=
            (int)sizeof local->sun_path)
            return fail(error, CELLKEEP_UNAVAILABLE, "the path in %s is too long for a socket",
                        name);
        return CELLKEEP_OK;
    }
    const char *host = text_starts(name, "tcp://") ? name + strlen("tcp://") : name;
    size_t size = strcspn(host, ":/");
    AUTO_FREE char *address = strndup(host, size);
    struct sockaddr_in *loopback = &endpoint->address.loopback;
    if (!address ||
        !inet_pton(AF_INET, text_equals(address, "localhost") ? "127.0.0.1" : address,
                   &loopback->sin_addr) ||
        ntohl(loopback->sin_addr.s_addr) >> 24 != IN_LOOPBACKNET)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the Docker engine at %s is remote, and neither the work directory nor a "
                    "kernel's sockets can cross to it; run cellkeep on that machine, or set "
                    "DOCKER_HOST to a local engine",
                    name);
    if (path_from_env("DOCKER_TLS_VERIFY"))
        return fail(
            error, CELLKEEP_UNAVAILABLE,
            "cellkeep does not speak TLS to a Docker engine; set DOCKER_HOST to its socket");
    loopback->sin_family = AF_INET;
    loopback->sin_port =
        htons(host[size] == ':' ? (uint16_t)strtol(host + size + 1, NULL, 10) : DEFAULT_PORT);
    endpoint->address_size = sizeof *loopback;
    return CELLKEEP_OK;
}

static cellkeep_status parse_context(struct endpoint *endpoint, const char *context,
                                     cellkeep_error **error)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof digest + 1], name[128];
    crypto_hash_sha256(digest, (const unsigned char *)context, strlen(context));
    snprintf(name, sizeof name, "contexts/meta/%s/meta.json",
             sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
    json_auto_t *meta = docker_config_read(name, error);
    if (!meta)
        return CELLKEEP_UNAVAILABLE;
    const char *host =
        json_text_or(json_object_get(json_object_get(meta, "Endpoints"), "docker"), "Host", NULL);
    if (!host)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "there is no Docker context named '%s'; see `docker context ls`", context);
    return parse(endpoint, host, error);
}

/* The first socket that the user may use, else the usual one, whose failure will be explained. */
static cellkeep_status find_socket(struct endpoint *endpoint, cellkeep_error **error)
{
    const char *runtime = path_from_env("XDG_RUNTIME_DIR");
    const char *const places[][2] = {{"", DEFAULT_SOCKET},
                                     {runtime, "/docker.sock"},
                                     {runtime, "/podman/podman.sock"},
                                     {"", "/run/podman/podman.sock"}};
    for (size_t i = 0; i < COUNT(places); i++) {
        AUTO_FREE char *name =
            places[i][0] ? text_format("unix://%s%s", places[i][0], places[i][1]) : NULL;
        if (name && access(name + strlen("unix://"), R_OK | W_OK) == 0)
            return parse(endpoint, name, error);
    }
    return parse(endpoint, "unix://" DEFAULT_SOCKET, error);
}

cellkeep_status endpoint_find(struct endpoint *endpoint, cellkeep_error **error)
{
    if (path_from_env("DOCKER_HOST"))
        return parse(endpoint, path_from_env("DOCKER_HOST"), error);
    json_auto_t *config = docker_config_read("config.json", error);
    if (!config)
        return CELLKEEP_UNAVAILABLE;
    const char *context = path_from_env("DOCKER_CONTEXT");
    if (!context)
        context = json_text_or(config, "currentContext", "");
    if (*context && !text_equals(context, "default"))
        return parse_context(endpoint, context, error);
    return find_socket(endpoint, error);
}
