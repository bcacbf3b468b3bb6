#include "executors/places/container/docker/inspection.h"

#include "support/json.h"
#include "support/text.h"

#include <strings.h>

/* One setting as it was asked for and as it is, and the two whole descriptions. */
struct comparison {
    const json_t *asked, *made;
    const json_t *request, *container;
    const struct engine *engine;
};

static json_t *host_setting(const json_t *description, const char *key)
{
    return json_object_get(json_object_get(description, "HostConfig"), key);
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static bool is_same_flag(const struct comparison *both)
{
    return json_is_true(both->asked) == json_is_true(both->made);
}

static bool is_on_if_asked(const struct comparison *both)
{
    return !json_is_true(both->asked) || json_is_true(both->made);
}

static bool is_same_limit(const struct comparison *both)
{
    return json_integer_value(both->asked) <= 0 || json_equal(both->asked, both->made);
}

/* A kernel that does not account for swap is no reason to refuse every container. */
static bool is_same_swap(const struct comparison *both)
{
    return !json_is_true(json_object_get(both->engine->info, "SwapLimit")) || is_same_limit(both);
}

static bool is_not_the_hosts(const struct comparison *both)
{
    return !text_equals(text_of(both->made), "host");
}

static bool is_empty(const struct comparison *both)
{
    return !json_array_size(both->made);
}

static bool is_as_long(const struct comparison *both)
{
    return json_array_size(both->asked) <= json_array_size(both->made);
}

static bool is_same_type(const struct comparison *both)
{
    return json_equal(json_object_get(both->asked, "Type"), json_object_get(both->made, "Type"));
}

/* Podman may give the program's path. */
static bool is_same_runtime(const struct comparison *both)
{
    return !both->asked ||
           text_equals(basename(text_of(both->asked)), basename(text_of(both->made)));
}

static bool is_same_network(const struct comparison *both)
{
    const char *asked = text_of(both->asked), *made = text_of(both->made);
    /* What follows a colon may have been resolved, as a container's name is. */
    if (strncmp(asked, made, strcspn(asked, ":") + !strchr(asked, ':')) == 0)
        return true;
    if (text_among(asked, "none host") || text_among(made, "none host"))
        return false;
    /* Podman gives the kind of network there, and its name apart. */
    const json_t *joined =
        json_object_get(json_object_get(both->container, "NetworkSettings"), "Networks");
    bool is_id = !asked[strspn(asked, "0123456789abcdef")];
    return text_among(asked, "bridge default") || is_id || json_object_get(joined, asked);
}

static bool has_same_ports(const struct comparison *both)
{
    return (!json_object_size(both->asked) && !json_object_size(both->made)) ||
           json_equal(both->asked, both->made);
}

static bool forbids_new_privileges(const json_t *options)
{
    for (size_t i = 0; i < json_array_size(options); i++)
        if (text_among(text_of(json_array_get(options, i)),
                       "no-new-privileges no-new-privileges:true no-new-privileges=true"))
            return true;
    return false;
}

static bool has_same_privileges(const struct comparison *both)
{
    return !forbids_new_privileges(both->asked) || forbids_new_privileges(both->made);
}

static const char *without_prefix(const char *capability)
{
    return capability + (strncasecmp(capability, "CAP_", 4) == 0 ? 4 : 0);
}

static bool has_capability(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *listed = text_of(json_array_get(list, i));
        if (!strcasecmp(listed, "ALL") || !strcasecmp(without_prefix(listed), without_prefix(name)))
            return true;
    }
    return false;
}

static bool has_capabilities(const json_t *list, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(wanted); i++)
        if (!has_capability(list, text_of(json_array_get(wanted, i))))
            return false;
    return true;
}

static bool drops_as_asked(const struct comparison *both)
{
    return has_capabilities(both->made, both->asked);
}

static bool adds_as_asked(const struct comparison *both)
{
    if (has_capability(both->asked, "ALL"))
        return json_array_size(both->made);
    bool keeps_usual = !host_setting(both->request, "CapDrop");
    return has_capabilities(both->made, both->asked) &&
           (keeps_usual || has_capabilities(both->asked, both->made));
}

static const struct setting {
    /* In HostConfig. */
    const char *key;
    bool (*holds)(const struct comparison *both);
    /* Completes "the engine did not ...". */
    const char *promise;
} settings[] = {
    {"Runtime", is_same_runtime, "apply --runtime"},
    {"DeviceRequests", is_as_long, "apply --gpus"},
    {"NetworkMode", is_same_network, "apply --network"},
    {"PortBindings", has_same_ports, "publish only the kernel's ports, on loopback"},
    {"ExtraHosts", is_as_long, "apply --add-host"},
    {"Privileged", is_same_flag, "keep the container unprivileged"},
    {"CapDrop", drops_as_asked, "drop all capabilities"},
    {"CapAdd", adds_as_asked, "give just the capabilities of --cap-add"},
    {"SecurityOpt", has_same_privileges, "apply no-new-privileges"},
    {"PidMode", is_not_the_hosts, "keep the host's processes from the container"},
    {"IpcMode", is_not_the_hosts, "keep the host's shared memory from the container"},
    {"Devices", is_empty, "keep the host's devices from the container"},
    {"ReadonlyRootfs", is_on_if_asked, "apply --read-only"},
    {"Memory", is_same_limit, "apply --memory"},
    {"MemorySwap", is_same_swap, "apply --memory to swap"},
    {"NanoCpus", is_same_limit, "apply --cpus"},
    {"PidsLimit", is_same_limit, "apply --pids-limit"},
    {"Init", is_on_if_asked, "apply --docker-init"},
    {"AutoRemove", is_same_flag, "arrange to remove or keep the container"},
    {"LogConfig", is_same_type, "turn off its log of what code prints"},
};

static cellkeep_status refuse(const struct engine *engine, const char *promise, const char *key,
                              const json_t *made, cellkeep_error **error)
{
    AUTO_FREE char *found = made ? json_to_text(made) : NULL;
    return fail(error, CELLKEEP_UNAVAILABLE,
                "the engine at %s did not %s: the container that it made has %s %.500s; change the "
                "option or the engine's own settings, or use another engine",
                engine->endpoint.name, promise, key, found ? found : "null");
}

/* An engine gives a target without a final slash, or any doubled one. */
static bool is_same_path(const char *one, const char *other)
{
    for (;;) {
        one += strspn(one, "/");
        other += strspn(other, "/");
        size_t size = strcspn(one, "/");
        if (size != strcspn(other, "/") || strncmp(one, other, size) != 0)
            return false;
        if (!size)
            return true;
        one += size;
        other += size;
    }
}

static const json_t *find_mount(const json_t *mounts, const char *key, const char *path)
{
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (is_same_path(json_text_or(json_array_get(mounts, i), key, ""), path))
            return json_array_get(mounts, i);
    return NULL;
}

/* Those of Mounts, and those of Binds in the same form. */
static json_t *list_asked_mounts(const json_t *request)
{
    json_t *mounts = json_copy(host_setting(request, "Mounts"));
    const json_t *binds = host_setting(request, "Binds");
    for (size_t i = 0; i < json_array_size(binds); i++) {
        AUTO_FREE char *copy = strdup(text_of(json_array_get(binds, i)));
        char *modes = copy;
        strsep(&modes, ":");
        const char *target = strsep(&modes, ":");
        json_array_append_new(mounts, json_pack("{ss sb}", "Target", target, "ReadOnly",
                                                modes && strstr(modes, "ro")));
    }
    return mounts;
}

/* Sources are not compared, since an engine in a virtual machine has other paths for them. */
static cellkeep_status check_mounts(const struct engine *engine, const json_t *request,
                                    const json_t *container, cellkeep_error **error)
{
    json_auto_t *asked = list_asked_mounts(request);
    const json_t *made = json_object_get(container, "Mounts"), *mount;
    size_t index;
    json_array_foreach(asked, index, mount) {
        const char *target = json_text_or(mount, "Target", "");
        const json_t *found = find_mount(made, "Destination", target);
        if (text_equals(json_text_or(mount, "Type", ""), "tmpfs") && !found)
            continue;
        if (!found || json_is_true(json_object_get(found, "RW")) ==
                          json_is_true(json_object_get(mount, "ReadOnly"))) {
            AUTO_FREE char *promise = text_format("mount %s as asked", target);
            return refuse(engine, promise ? promise : "mount all", "the mount", found, error);
        }
    }
    json_array_foreach(made, index, mount)
        if (text_equals(json_text_or(mount, "Type", ""), "bind") &&
            !find_mount(asked, "Target", json_text_or(mount, "Destination", "")))
            return refuse(engine, "keep the host's files from the container", "the mount", mount,
                          error);
    return CELLKEEP_OK;
}

/* In Docker's form, Podman calls every runtime "oci", and gives capabilities as a difference from a
 * default that it does not tell. Its own form has both. */
static cellkeep_status complete_from_podman(struct engine *engine, const char *id,
                                            json_t *container, cellkeep_error **error)
{
    AUTO_REQUEST call = {"GET", "inspect the container"};
    TRY(engine_call(engine, &call, error, "/libpod/containers/%s/json", id));
    json_t *facts =
        json_pack("{sO? s[s] sO?}", "Runtime", json_object_get(call.answer, "OCIRuntime"),
                  "CapDrop", "ALL", "CapAdd", json_object_get(call.answer, "BoundingCaps"));
    return json_object_update_new(json_object_get(container, "HostConfig"), facts)
               ? fail_memory(error)
               : CELLKEEP_OK;
}

cellkeep_status inspection_check(struct engine *engine, const char *id, const json_t *asked,
                                 cellkeep_error **error)
{
    AUTO_REQUEST call = {"GET", "inspect the container"};
    TRY(engine_call(engine, &call, error, "/containers/%s/json", id));
    json_t *container = call.answer;
    if (text_equals(text_of(host_setting(container, "Runtime")), "oci"))
        TRY(complete_from_podman(engine, id, container, error));
    for (const struct setting *setting = settings; setting < settings + COUNT(settings);
         setting++) {
        struct comparison both = {host_setting(asked, setting->key),
                                  host_setting(container, setting->key), asked, container, engine};
        if (!setting->holds(&both))
            return refuse(engine, setting->promise, setting->key, both.made, error);
    }
    const char *user = json_text_or(asked, "User", "");
    const json_t *made_user = json_object_get(json_object_get(container, "Config"), "User");
    if (*user && !text_equals(user, text_of(made_user)))
        return refuse(engine, "apply --user", "User", made_user, error);
    return check_mounts(engine, asked, container, error);
}
