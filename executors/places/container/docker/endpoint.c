#include "executors/places/container/docker/endpoint.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sodium.h>
#include <stdio.h>

#define DEFAULT_SOCKET "/var/run/docker.sock"
#define DEFAULT_PORT "2375"
#define DEFAULT_TLS_HOST "tcp://localhost:2376"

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

static cellkeep_status parse_socket(struct endpoint *endpoint, const char *path,
                                    cellkeep_error **error)
{
    struct sockaddr_un *local = &endpoint->address.local;
    local->sun_family = AF_UNIX;
    endpoint->address_size = sizeof *local;
    snprintf(endpoint->url, sizeof endpoint->url, "http://localhost");
    if (snprintf(local->sun_path, sizeof local->sun_path, "%s", *path ? path : DEFAULT_SOCKET) >=
        (int)sizeof local->sun_path)
        return fail(error, CELLKEEP_UNAVAILABLE, "the path in %s is too long for a socket",
                    endpoint->name);
    return CELLKEEP_OK;
}

struct url_parts {
    char *user, *password, *host, *port, *path, *query, *fragment;
};

static void url_parts_free(struct url_parts *parts)
{
    char *all[] = {parts->user, parts->password, parts->host,    parts->port,
                   parts->path, parts->query,    parts->fragment};
    for (size_t i = 0; i < COUNT(all); i++)
        free(all[i]);
}

static char *url_part(const struct libcurl *curl, CURLU *url, CURLUPart which, unsigned flags)
{
    char *part = NULL;
    curl->url_get(url, which, &part, flags);
    char *copy = part ? strdup(part) : NULL;
    curl->free(part);
    return copy;
}

/* All are NULL if it is no URL. */
static struct url_parts split_url(const struct libcurl *curl, const char *text, unsigned flags)
{
    struct url_parts parts = {0};
    CURLU *url = curl->url();
    if (url && !curl->url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME))
        parts = (struct url_parts){
            .user = url_part(curl, url, CURLUPART_USER, flags),
            .password = url_part(curl, url, CURLUPART_PASSWORD, 0),
            .host = url_part(curl, url, CURLUPART_HOST, 0),
            .port = url_part(curl, url, CURLUPART_PORT, 0),
            .path = url_part(curl, url, CURLUPART_PATH, flags),
            .query = url_part(curl, url, CURLUPART_QUERY, 0),
            .fragment = url_part(curl, url, CURLUPART_FRAGMENT, 0),
        };
    curl->url_cleanup(url);
    return parts;
}

static void take_ssh(struct endpoint *endpoint, const struct url_parts *parts)
{
    struct ssh_target *ssh = &endpoint->ssh;
    const char *host = parts->host + (*parts->host == '[');
    snprintf(endpoint->url, sizeof endpoint->url, "http://localhost");
    snprintf(ssh->user, sizeof ssh->user, "%s", parts->user ? parts->user : "");
    snprintf(ssh->host, sizeof ssh->host, "%.*s", (int)strcspn(host, "]"), host);
    snprintf(ssh->port, sizeof ssh->port, "%s", parts->port ? parts->port : "");
    snprintf(ssh->socket, sizeof ssh->socket, "%s", parts->path[1] ? parts->path : "");
}

static void take_tcp(struct endpoint *endpoint, const struct url_parts *parts)
{
    const char *port = parts->port ? parts->port : DEFAULT_PORT;
    snprintf(endpoint->url, sizeof endpoint->url, "%s://%s:%s%.*s",
             endpoint->tls.is_on ? "https" : "http", parts->host, port,
             (int)strlen(parts->path) - text_ends(parts->path, "/"), parts->path);
    struct sockaddr_in *loopback = &endpoint->address.loopback;
    if (endpoint->tls.is_on || parts->path[1] ||
        !inet_pton(AF_INET, text_equals(parts->host, "localhost") ? "127.0.0.1" : parts->host,
                   &loopback->sin_addr) ||
        ntohl(loopback->sin_addr.s_addr) >> 24 != IN_LOOPBACKNET)
        return;
    loopback->sin_family = AF_INET;
    loopback->sin_port = htons((uint16_t)strtol(port, NULL, 10));
    endpoint->address_size = sizeof *loopback;
}

/* What concerns TLS must be set already. */
static cellkeep_status parse(struct endpoint *endpoint, const struct libcurl *curl,
                             const char *name, cellkeep_error **error)
{
    if (snprintf(endpoint->name, sizeof endpoint->name, "%s", name) >= (int)sizeof endpoint->name)
        return fail(error, CELLKEEP_UNAVAILABLE, "the Docker engine's address is over %zu bytes",
                    sizeof endpoint->name - 1);
    bool is_ssh = text_starts(name, "ssh://");
    endpoint->tls.is_on &= !is_ssh && !text_starts(name, "unix://");
    if (text_starts(name, "unix://"))
        return parse_socket(endpoint, name + strlen("unix://"), error);
    const char *rest = text_starts(name, "tcp://") ? name + strlen("tcp://") : name;
    AUTO_FREE char *url =
        is_ssh ? strdup(name)
               : text_format("tcp://%s%s", !*rest || *rest == ':' ? "localhost" : "", rest);
    if (!url)
        return fail_memory(error);
    CLEANUP(url_parts_free)
    struct url_parts parts = split_url(curl, url, is_ssh ? CURLU_URLDECODE : 0);
    if (parts.password)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the Docker engine's address cannot have a password; use a key");
    if (!parts.host || !parts.path || parts.query || parts.fragment ||
        (is_ssh ? !parts.user && strchr(name, '@') && !strchr(parts.path, '@')
                : parts.user || strstr(rest, "://")))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "a Docker engine's address is unix://PATH, tcp://HOST:PORT or "
                    "ssh://[USER@]HOST[:PORT][/SOCKET], not %s",
                    name);
    if (is_ssh)
        take_ssh(endpoint, &parts);
    else
        take_tcp(endpoint, &parts);
    return CELLKEEP_OK;
}

/* The path is absolute, since a later connection may be made from another folder. */
static void find_file(char path[PATH_MAX], const char *folder, const char *name)
{
    AUTO_FREE char *given = folder ? text_format("%s/%s", folder, name) : NULL;
    AUTO_FREE char *whole = given ? path_absolute(given) : NULL;
    if (whole && (access(whole, F_OK) == 0 || errno != ENOENT))
        snprintf(path, PATH_MAX, "%s", whole);
}

static void find_tls_files(struct endpoint *endpoint, const char *folder)
{
    find_file(endpoint->tls.authority, folder, "ca.pem");
    find_file(endpoint->tls.certificate, folder, "cert.pem");
    find_file(endpoint->tls.key, folder, "key.pem");
}

/* The variables for TLS do not apply to a context. */
static cellkeep_status parse_context(struct endpoint *endpoint, const struct libcurl *curl,
                                     const char *context, cellkeep_error **error)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof digest + 1], name[128];
    crypto_hash_sha256(digest, (const unsigned char *)context, strlen(context));
    sodium_bin2hex(hex, sizeof hex, digest, sizeof digest);
    snprintf(name, sizeof name, "contexts/meta/%s/meta.json", hex);
    json_auto_t *meta = docker_config_read(name, error);
    if (!meta)
        return CELLKEEP_UNAVAILABLE;
    const json_t *docker = json_object_get(json_object_get(meta, "Endpoints"), "docker");
    const char *host = json_text_or(docker, "Host", NULL);
    if (!host)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "there is no Docker context named '%s'; see `docker context ls`", context);
    snprintf(name, sizeof name, "contexts/tls/%s/docker", hex);
    AUTO_FREE char *folder = path_under_home("DOCKER_CONFIG", ".docker", name);
    find_tls_files(endpoint, folder);
    endpoint->tls.skips_verify = json_is_true(json_object_get(docker, "SkipTLSVerify"));
    endpoint->tls.is_on = endpoint->tls.skips_verify || *endpoint->tls.authority ||
                          *endpoint->tls.certificate || *endpoint->tls.key;
    return parse(endpoint, curl, host, error);
}

static cellkeep_status parse_variables(struct endpoint *endpoint, const struct libcurl *curl,
                                       const char *host, cellkeep_error **error)
{
    AUTO_FREE char *usual = path_under_home("DOCKER_CONFIG", ".docker", ".");
    const char *given = path_from_env("DOCKER_CERT_PATH"), *folder = given ? given : usual;
    endpoint->tls.skips_verify = !path_from_env("DOCKER_TLS_VERIFY");
    endpoint->tls.is_on = !endpoint->tls.skips_verify || path_from_env("DOCKER_TLS");
    if (endpoint->tls.is_on)
        find_tls_files(endpoint, folder);
    TRY(parse(endpoint, curl, host, error));
    if (endpoint->tls.is_on && !endpoint->tls.skips_verify && !*endpoint->tls.authority)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "DOCKER_TLS_VERIFY is set, but there is no ca.pem in %s; set DOCKER_CERT_PATH "
                    "to the folder with the certificates for %s",
                    given ? given : "Docker's own folder", host);
    return CELLKEEP_OK;
}

/* The first socket that the user may use, else the usual one, whose failure will be explained. */
static cellkeep_status find_socket(struct endpoint *endpoint, const struct libcurl *curl,
                                   cellkeep_error **error)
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
            return parse(endpoint, curl, name, error);
    }
    return parse(endpoint, curl, "unix://" DEFAULT_SOCKET, error);
}

cellkeep_status endpoint_find(struct endpoint *endpoint, const struct libcurl *curl,
                              cellkeep_error **error)
{
    memset(endpoint, 0, sizeof *endpoint);
    if (path_from_env("DOCKER_HOST"))
        return parse_variables(endpoint, curl, path_from_env("DOCKER_HOST"), error);
    json_auto_t *config = docker_config_read("config.json", error);
    if (!config)
        return CELLKEEP_UNAVAILABLE;
    const char *context = path_from_env("DOCKER_CONTEXT");
    if (!context)
        context = json_text_or(config, "currentContext", "");
    if (*context && !text_equals(context, "default"))
        return parse_context(endpoint, curl, context, error);
    if (path_from_env("DOCKER_TLS_VERIFY") || path_from_env("DOCKER_TLS"))
        return parse_variables(endpoint, curl, DEFAULT_TLS_HOST, error);
    return find_socket(endpoint, curl, error);
}
