#include "executors/places/container/docker/credentials.h"

#include "support/files.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/spawn.h"
#include "support/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <sys/wait.h>

/* The name under which Docker Hub's credentials are stored. */
#define HUB "https://index.docker.io/v1/"
#define AUTH_VARIABLE "DOCKER_AUTH_CONFIG"
/* A helper may ask the user to unlock a keyring. */
#define HELPER_PATIENCE (60 * SECOND)

static char *registry_of(const char *image)
{
    size_t size = strcspn(image, "/");
    AUTO_FREE char *first = strndup(image, size);
    bool is_host =
        first && image[size] && (strpbrk(first, ".:") || text_equals(first, "localhost"));
    return is_host && !text_among(first, "docker.io index.docker.io") ? TAKE(first) : strdup(HUB);
}

/* Old logins are stored under a URL. */
static bool same_registry(const char *left, const char *right)
{
    left = strstr(left, "://") ? strstr(left, "://") + 3 : left;
    right = strstr(right, "://") ? strstr(right, "://") + 3 : right;
    size_t size = strcspn(left, "/");
    return size == strcspn(right, "/") && strncmp(left, right, size) == 0;
}

static json_t *entry_for(const json_t *config, const char *section, const char *registry)
{
    const char *key;
    json_t *entry, *entries = json_object_get(config, section);
    json_object_foreach(entries, key, entry)
        if (!json_object_get(entries, registry) && same_registry(key, registry))
            return entry;
    return json_object_get(entries, registry);
}

static void read_helper(struct engine *engine, int fd, struct buffer *output)
{
    for (int64_t give_up = clock_now() + HELPER_PATIENCE;
         !engine->abandoned && clock_now() < give_up;) {
        char chunk[4 * KIB];
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 20) < 1)
            continue;
        ssize_t size = read(fd, chunk, sizeof chunk);
        if (size <= 0 || !buffer_append(output, chunk, (size_t)size))
            return;
    }
}

/* A helper that is missing or has nothing leaves the pull anonymous, which may well do. */
static json_t *ask_helper(struct engine *engine, const char *helper, const char *registry)
{
    int ends[2];
    AUTO_FREE char *program = text_format("docker-credential-%s", helper);
    if (!program || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    AUTO_CLOSE int ours = ends[0];
    pid_t pid;
    char *argv[] = {program, "get", NULL};
    int failure = spawn_program(&pid, &(struct spawning){program, argv, NULL, ends[1], -1});
    close(ends[1]);
    if (failure) {
        audience_tell(&engine->audience, "Cannot run %s; pulling without credentials", program);
        return NULL;
    }
    AUTO_BUFFER output = BUFFER(MIB);
    send(ours, registry, strlen(registry), MSG_NOSIGNAL);
    shutdown(ours, SHUT_WR);
    read_helper(engine, ours, &output);
    spawn_end(&pid);

    json_auto_t *answer = json_read(buffer_text(&output), output.size, NULL);
    const char *user = json_text_or(answer, "Username", NULL);
    const char *secret = json_text_or(answer, "Secret", NULL);
    if (text_equals(user, "<token>"))
        return json_pack("{ss}", "identitytoken", secret);
    return json_pack("{ss ss}", "username", user, "password", secret);
}

static json_t *read_stored(const json_t *entry)
{
    const char *token = json_text_or(entry, "identitytoken", "");
    const char *encoded = json_text_or(entry, "auth", "");
    if (*token)
        return json_pack("{ss}", "identitytoken", token);
    AUTO_FREE char *pair = calloc(1, strlen(encoded) + 1);
    if (pair)
        sodium_base642bin((unsigned char *)pair, strlen(encoded), encoded, strlen(encoded), "\n",
                          NULL, NULL, sodium_base64_VARIANT_ORIGINAL);
    const char *colon = pair ? strchr(pair, ':') : NULL;
    if (colon)
        return json_pack("{ss% ss}", "username", pair, (size_t)(colon - pair), "password",
                         colon + 1);
    return json_pack("{ss ss}", "username", json_text_or(entry, "username", NULL), "password",
                     json_text_or(entry, "password", NULL));
}

/* NULL if `config`, which came from `source`, has nothing for the registry. */
static json_t *look_up(struct engine *engine, const json_t *config, const char *source,
                       const char *registry)
{
    const char *helper = json_string_value(entry_for(config, "credHelpers", registry));
    if (!helper)
        helper = json_text_or(config, "credsStore", "");
    json_t *credentials = *helper ? ask_helper(engine, helper, registry) : NULL;
    const json_t *entry = entry_for(config, "auths", registry);
    if (!credentials)
        credentials = read_stored(entry);
    /* A login that a helper keeps leaves an empty entry. */
    if (!credentials && (json_object_size(entry) || json_is_string(entry)))
        audience_tell(&engine->audience,
                      "Ignoring the login for %s in %s: \"auth\" must be USER:PASSWORD in base64",
                      registry, source);
    return credentials;
}

/* Like the docker command, warn of a variable that cannot be read, and go on. */
static json_t *look_up_in_variable(struct engine *engine, const char *registry)
{
    const char *text = path_from_env(AUTH_VARIABLE);
    if (!text)
        return NULL;
    json_auto_t *config = json_read(text, strlen(text), NULL);
    if (!json_is_object(config))
        audience_tell(&engine->audience, "Ignoring " AUTH_VARIABLE ": it is not a JSON object");
    return look_up(engine, config, AUTH_VARIABLE, registry);
}

cellkeep_status credentials_header(struct engine *engine, const char *image, char **header,
                                   cellkeep_error **error)
{
    AUTO_FREE char *registry = registry_of(image);
    json_auto_t *config = docker_config_read("config.json", error);
    if (!config || !registry)
        return config ? fail_memory(error) : CELLKEEP_UNAVAILABLE;
    json_auto_t *credentials = look_up_in_variable(engine, registry);
    if (!credentials && !(credentials = look_up(engine, config, "config.json", registry)))
        return CELLKEEP_OK;
    json_object_set_new(credentials, "serveraddress", json_string(registry));
    AUTO_FREE char *text = json_to_text(credentials);
    size_t size = text ? sodium_base64_encoded_len(strlen(text), sodium_base64_VARIANT_URLSAFE) : 0;
    AUTO_FREE char *encoded = text ? malloc(size) : NULL;
    if (encoded)
        *header = text_format("X-Registry-Auth: %s",
                              sodium_bin2base64(encoded, size, (const unsigned char *)text,
                                                strlen(text), sodium_base64_VARIANT_URLSAFE));
    return *header ? CELLKEEP_OK : fail_memory(error);
}
