#include "executors/places/container/docker/settings.h"

#include "executors/model/options.h"
#include "executors/places/container/docker/covers.h"
#include "executors/places/container/docker/image.h"
#include "executors/places/container/docker/proxies.h"
#include "executors/places/environment.h"
#include "stream/protocol.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/utsname.h>

/* In seconds. */
#define LONGEST_FIRST_LEASE 600
#define START_MARGIN 2

static bool uses_tcp(const cellkeep_options *options)
{
    return !options_are_command(options) &&
           text_equals(cellkeep_options_text(options, CELLKEEP_OPTION_TRANSPORT), "tcp");
}

bool settings_publish(const cellkeep_options *options)
{
    return uses_tcp(options) && !text_equals(container_network(options), "host");
}

/* Unlike Binds, Mounts refuses a source that is missing; but only Binds can relabel for SELinux. */
static void add_mount(json_t *host, const char *source, const char *target, const char *modes)
{
    if (strpbrk(modes, "zZ"))
        json_array_append_new(json_object_get(host, "Binds"),
                              json_sprintf("%s:%s:%s", source, target, modes));
    else
        json_array_append_new(json_object_get(host, "Mounts"),
                              json_pack("{ss ss ss sb}", "Type", *source == '/' ? "bind" : "volume",
                                        "Source", source, "Target", target, "ReadOnly",
                                        text_equals(modes, "ro")));
}

static cellkeep_status add_volume(json_t *host, const char *volume, cellkeep_error **error)
{
    AUTO_FREE char *copy = strdup(volume);
    char *rest = copy, *source = strsep(&rest, ":"), *target = strsep(&rest, ":");
    const char *modes = rest ? rest : "rw";
    if (!target || !*source || *target != '/' ||
        !text_among(modes, "ro rw z Z ro,z ro,Z rw,z rw,Z z,ro Z,ro"))
        return fail(error, CELLKEEP_INVALID,
                    "a volume is SOURCE:/TARGET or SOURCE:/TARGET:ro, not '%s'", volume);
    bool is_path = strchr(source, '/') || *source == '.';
    AUTO_FREE char *real = is_path ? realpath(source, NULL) : NULL;
    /* An absolute path is the engine's to judge: it may see other files than this process does. */
    if (is_path && !real && *source != '/')
        return fail_errno(error, CELLKEEP_INVALID, "cannot use the volume %s", source);
    if (!is_path && access(source, F_OK) == 0)
        return fail(error, CELLKEEP_INVALID,
                    "'%s' would name one of Docker's volumes; for the folder, write ./%s", source,
                    source);
    add_mount(host, real ? real : source, target, modes);
    return CELLKEEP_OK;
}

static cellkeep_status add_volumes(json_t *host, const cellkeep_options *options,
                                   cellkeep_error **error)
{
    const json_t *volumes = options_list(options, CELLKEEP_OPTION_VOLUME);
    for (size_t i = 0; i < json_array_size(volumes); i++)
        TRY(add_volume(host, json_string_value(json_array_get(volumes, i)), error));
    return CELLKEEP_OK;
}

static cellkeep_status add_gpus(json_t *host, const char *gpus, cellkeep_error **error)
{
    if (!gpus)
        return CELLKEEP_OK;
    char *rest;
    long count = text_equals(gpus, "all") ? -1 : strtol(gpus, &rest, 10);
    json_auto_t *ids = json_array();
    for (const char *id = text_starts(gpus, "device=") ? strchr(gpus, '=') : ""; *id++;) {
        json_array_append_new(ids, json_stringn(id, strcspn(id, ",")));
        id += strcspn(id, ",");
    }
    if (!json_array_size(ids) && !text_equals(gpus, "all") && (count < 1 || *rest))
        return fail(error, CELLKEEP_INVALID, "gpus is all, a count or device=ID,ID, not '%s'",
                    gpus);
    json_object_set_new(host, "DeviceRequests",
                        json_pack("[{sI sO s[[s]]}]", "Count", (json_int_t)count, "DeviceIDs", ids,
                                  "Capabilities", "gpu"));
    return CELLKEEP_OK;
}

cellkeep_status settings_check_options(const cellkeep_options *options, cellkeep_error **error)
{
    const char *image = cellkeep_options_text(options, CELLKEEP_OPTION_IMAGE);
    const char *name = cellkeep_options_text(options, CELLKEEP_OPTION_CONTAINER_NAME);
    const char *bind_dir = cellkeep_options_text(options, CELLKEEP_OPTION_BIND_DIR);
    TRY(image ? image_check_name(image, error) : CELLKEEP_OK);
    TRY(add_volumes(NULL, options, error));
    TRY(add_gpus(NULL, cellkeep_options_text(options, CELLKEEP_OPTION_GPUS), error));
    for (const char *letter = name; letter && *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == name || !strchr("_.-", *letter)))
            return fail(error, CELLKEEP_INVALID,
                        "a container's name has letters, digits, _ . and -, unlike '%s'", name);
    if (bind_dir && !cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR))
        return fail(error, CELLKEEP_INVALID,
                    "--bind-dir is another name for --work-dir: give both");
    if (uses_tcp(options) && container_is_offline(options))
        return fail(
            error, CELLKEEP_INVALID,
            "--transport tcp cannot reach a container with no network; add --network bridge");
    return CELLKEEP_OK;
}

/* Docker gives the kernel's name for it, and Podman Go's. */
static const char *processor_name(const char *name)
{
    return text_equals(name, "amd64") ? "x86_64" : text_equals(name, "arm64") ? "aarch64" : name;
}

static cellkeep_status check_platform(const struct engine *engine, cellkeep_error **error)
{
    struct utsname ours;
    uname(&ours);
    const char *system = json_text_or(engine->info, "OSType", "linux");
    const char *processor =
        processor_name(json_text_or(engine->info, "Architecture", ours.machine));
    if (text_equals(system, "linux") && text_equals(processor, ours.machine))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNAVAILABLE,
                "the Docker engine at %s runs %s on %s, and this build of cellkeep has a "
                "supervisor only for linux on %s; use an engine with that processor type",
                engine->endpoint.name, system, processor, ours.machine);
}

/* Podman claims that it can, and then ignores the limits. */
static bool has_no_cgroups(const struct engine *engine)
{
    return engine_is_rootless(engine) &&
           text_equals(json_text_or(engine->info, "CgroupVersion", NULL), "1");
}

static bool asks_for_limit(const cellkeep_options *options, cellkeep_option option)
{
    return cellkeep_options_is_set(options, option) && cellkeep_options_number(options, option) > 0;
}

cellkeep_status settings_check_engine(const struct settings *settings, const struct engine *engine,
                                      cellkeep_error **error)
{
    TRY(check_platform(engine, error));
    if (has_no_cgroups(engine) && (asks_for_limit(settings->options, CELLKEEP_OPTION_MEMORY) ||
                                   asks_for_limit(settings->options, CELLKEEP_OPTION_CPUS) ||
                                   asks_for_limit(settings->options, CELLKEEP_OPTION_PIDS_LIMIT)))
        return fail(
            error, CELLKEEP_UNAVAILABLE,
            "a rootless engine cannot apply --memory, --cpus or --pids-limit under cgroup v1");
    return CELLKEEP_OK;
}

/* Under a rootless engine the caller is the container's root. */
static json_t *choose_user(struct settings *settings, const struct engine *engine,
                           const json_t *image_config)
{
    bool rootless = engine_is_rootless(engine);
    const char *given = cellkeep_options_text(settings->options, CELLKEEP_OPTION_USER);
    long caller = rootless ? 0 : (long)getuid();
    json_t *user = !given ? json_sprintf("%ld:%ld", caller, rootless ? 0 : (long)getgid())
                          : json_string(*given ? given : json_text_or(image_config, "User", ""));
    const char *name = user ? json_string_value(user) : "";
    if (isdigit((unsigned char)*name))
        settings->uid = strtol(name, NULL, 10);
    else
        settings->uid = !*name || text_equals(name, "root") || text_starts(name, "root:") ? 0 : -1;
    settings->foreign_user =
        settings->shares_folders &&
        (settings->uid != caller || engine_has_security(engine, "name=userns"));
    return user;
}

static cellkeep_status add_proxies(struct settings *settings, const struct engine *engine,
                                   cellkeep_error **error)
{
    if (container_is_offline(settings->options))
        return CELLKEEP_OK;
    const char *network = container_network(settings->options);
    bool shares_loopback = text_equals(network, "host") || text_starts(network, "container:");
    return proxies_add_configured(settings->env, engine, shares_loopback, error);
}

static json_t *make_env(struct settings *settings, const json_t *image_config)
{
    json_auto_t *whole = json_object();
    const json_t *inherited = json_object_get(image_config, "Env");
    for (size_t i = 0; i < json_array_size(inherited); i++)
        environment_put(whole, json_string_value(json_array_get(inherited, i)));
    container_allow_installing(
        whole,
        settings->uid > 0 || cellkeep_options_flag(settings->options, CELLKEEP_OPTION_READ_ONLY));
    if (container_is_offline(settings->options))
        environment_put(whole, "PIP_RETRIES=0");
    json_object_update_missing(settings->env, whole);
    json_t *list = json_array(), *value;
    const char *name;
    json_object_foreach(settings->env, name, value) {
        AUTO_FREE char *entry = text_format("%s=%s", name, json_string_value(value));
        json_array_append_new(list, entry ? json_from_bytes(entry, strlen(entry)) : NULL);
    }
    return list;
}

static void add_limits(json_t *host, struct settings *settings, const struct engine *engine)
{
    const cellkeep_options *options = settings->options;
    settings->memory_limit = json_integer_value(json_object_get(engine->info, "MemTotal")) / 2;
    /* Where the engine cannot limit, only a limit that the user asked for is worth a failure. */
    if (json_is_false(json_object_get(engine->info, "MemoryLimit")) || has_no_cgroups(engine))
        settings->memory_limit = 0;
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_MEMORY))
        settings->memory_limit =
            (long long)cellkeep_options_number(options, CELLKEEP_OPTION_MEMORY);
    json_int_t pids = (json_int_t)cellkeep_options_number(options, CELLKEEP_OPTION_PIDS_LIMIT);
    if ((json_is_false(json_object_get(engine->info, "PidsLimit")) || has_no_cgroups(engine)) &&
        !cellkeep_options_is_set(options, CELLKEEP_OPTION_PIDS_LIMIT))
        pids = 0;
    /* Left unset, swap would double the allowance. */
    json_object_update_new(
        host,
        json_pack("{sI sI sI sI}", "Memory", settings->memory_limit, "MemorySwap",
                  settings->memory_limit, "PidsLimit", pids, "NanoCpus",
                  (json_int_t)(1e9 * cellkeep_options_number(options, CELLKEEP_OPTION_CPUS))));
}

static void add_privileges(json_t *host, const cellkeep_options *options)
{
    const json_t *asked = options_list(options, CELLKEEP_OPTION_CAP_ADD);
    json_t *added = json_array();
    bool keeps_default = false;
    for (size_t i = 0; i < json_array_size(asked); i++) {
        const char *name = json_string_value(json_array_get(asked, i));
        if (text_equals(name, "default"))
            keeps_default = true;
        else
            json_array_append_new(added, json_string(name));
    }
    json_object_set_new(host, "CapAdd", added);
    if (keeps_default)
        json_object_del(host, "CapDrop");
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_NEW_PRIVILEGES))
        json_object_del(host, "SecurityOpt");
}

static void add_ports(json_t *body, json_t *host, const struct connection *published)
{
    json_t *exposed = json_object(), *bindings = json_object();
    for (int kind = 0; kind < CHANNEL_COUNT; kind++) {
        char name[16];
        snprintf(name, sizeof name, "%d/tcp", published->ports[kind]);
        json_object_set_new(exposed, name, json_object());
        json_object_set_new(bindings, name,
                            json_pack("[{ss so}]", "HostIp", "127.0.0.1", "HostPort",
                                      json_sprintf("%d", published->ports[kind])));
    }
    json_object_set_new(body, "ExposedPorts", exposed);
    json_object_set_new(host, "PortBindings", bindings);
}

bool settings_mount_work_dir(const struct settings *settings)
{
    return settings->shares_folders ||
           cellkeep_options_is_set(settings->options, CELLKEEP_OPTION_BIND_DIR);
}

uid_t settings_owner(const struct settings *settings)
{
    return settings->uid > 0 ? (uid_t)settings->uid : 0;
}

mode_t settings_mode(const struct settings *settings, mode_t for_owner)
{
    return settings->uid < 0 ? 0777 : for_owner;
}

/* Podman refuses uid=, and has U for the container's user. It would also copy in what is hidden. */
static json_t *tmpfs_options(const struct settings *settings, const struct engine *engine,
                             mode_t mode)
{
    if (engine_is_podman(engine))
        return json_sprintf("exec,U,notmpcopyup,mode=%o", settings_mode(settings, mode));
    return json_sprintf("exec,uid=%u,mode=%o", settings_owner(settings),
                        settings_mode(settings, mode));
}

/* Like a mount, it hides whatever the image has there. A volume is given to the user by the upload,
 * which a read-only root does not allow; so there it is in memory. */
static void add_empty_folder(json_t *host, const struct settings *settings,
                             const struct engine *engine, const char *target, mode_t mode)
{
    json_t *in_memory = json_object_get(host, "Tmpfs");
    if (in_memory)
        json_object_set_new(in_memory, target, tmpfs_options(settings, engine, mode));
    else
        json_array_append_new(json_object_get(host, "Mounts"),
                              json_pack("{ss ss s{sb}}", "Type", "volume", "Target", target,
                                        "VolumeOptions", "NoCopy", true));
}

/* Where nothing is shared, the supervisor ends by itself if no heartbeat ever comes. */
static json_t *supervisor_arguments(const struct settings *settings)
{
    if (settings->shares_folders)
        return json_pack("[sss]", "container", container_work_dir(settings->options),
                         INNER_RUN_DIR);
    double seconds = cellkeep_options_number(settings->options, CELLKEEP_OPTION_LINK_TIMEOUT);
    seconds = seconds <= 0 || seconds > LONGEST_FIRST_LEASE ? LONGEST_FIRST_LEASE : seconds;
    return json_pack("[so]", "container", json_sprintf("%d", (int)seconds + START_MARGIN));
}

/* A temporary work directory is in a folder that nobody else can enter. */
static bool could_leave_setuid(const struct settings *settings, const struct engine *engine)
{
    const cellkeep_options *options = settings->options;
    bool has_users_folder = json_array_size(options_list(options, CELLKEEP_OPTION_VOLUME)) ||
                            (settings_mount_work_dir(settings) &&
                             cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR));
    return has_users_folder && !engine_is_rootless(engine) &&
           !cellkeep_options_flag(options, CELLKEEP_OPTION_NEW_PRIVILEGES);
}

static cellkeep_status add_mounts(json_t *body, json_t *host, struct settings *settings,
                                  const struct engine *engine, cellkeep_error **error)
{
    const cellkeep_options *options = settings->options;
    const char *bind_dir = cellkeep_options_text(options, CELLKEEP_OPTION_BIND_DIR);
    AUTO_FREE char *work_dir = path_absolute(bind_dir ? bind_dir : settings->work_dir);
    /* Only folders of cellkeep's own are relabelled without being asked. */
    const char *own = engine_has_security(engine, "name=selinux") ? "z" : "rw";
    if (!work_dir)
        return fail_memory(error);
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_READ_ONLY)) {
        json_object_set_new(body, "Volumes", json_pack("{s{}}", INNER_OWN_DIR));
        json_object_set_new(host, "Tmpfs", json_pack("{ss}", "/tmp", "exec,mode=1777"));
        /* Older runc gives a tmpfs the mode of the folder below it, which the engine would make. */
        if (!settings_mount_work_dir(settings))
            json_object_set_new(body, "WorkingDir", json_string("/"));
    }
    if (settings_mount_work_dir(settings))
        add_mount(host, work_dir, container_work_dir(settings->options),
                  cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) ? "rw" : own);
    else
        add_empty_folder(host, settings, engine, container_work_dir(settings->options), 0755);
    if (settings->shares_folders)
        add_mount(host, settings->run_dir, INNER_RUN_DIR, own);
    else
        add_empty_folder(host, settings, engine, INNER_RUN_DIR, 0700);
    if (settings_mount_work_dir(settings))
        TRY(covers_add(json_object_get(host, "Mounts"), settings, work_dir, error));
    return add_volumes(host, options, error);
}

json_t *settings_make(struct settings *settings, const struct engine *engine,
                      const json_t *image_config, cellkeep_error **error)
{
    const cellkeep_options *options = settings->options;
    if (add_proxies(settings, engine, error) != CELLKEEP_OK)
        return NULL;

    /* The engine's log would keep a copy of all that blocks print. */
    json_auto_t *host =
        json_pack("{ss s[s] s[s] sb sb sb ss* so* s[] s[] s{ss}}", "NetworkMode",
                  container_network(options), "CapDrop", "ALL", "SecurityOpt", "no-new-privileges",
                  "Init", cellkeep_options_flag(options, CELLKEEP_OPTION_DOCKER_INIT), "AutoRemove",
                  !cellkeep_options_flag(options, CELLKEEP_OPTION_KEEP_CONTAINER), "ReadonlyRootfs",
                  cellkeep_options_flag(options, CELLKEEP_OPTION_READ_ONLY), "Runtime",
                  cellkeep_options_text(options, CELLKEEP_OPTION_RUNTIME), "ExtraHosts",
                  json_deep_copy(options_list(options, CELLKEEP_OPTION_ADD_HOST)), "Mounts",
                  "Binds", "LogConfig", "Type", "none");
    json_t *user = choose_user(settings, engine, image_config);
    /* With StdinOnce, the supervisor's input ends when this process does. */
    json_auto_t *body =
        json_pack("{ss s[s] so ss so so sb sb sb sb sb s{s[s]} sO}", "Image", settings->image,
                  "Entrypoint", INNER_OWN_DIR "/supervisor", "Cmd", supervisor_arguments(settings),
                  "WorkingDir", container_work_dir(settings->options), "User", user, "Env",
                  make_env(settings, image_config), "OpenStdin", true, "StdinOnce", true,
                  "AttachStdin", true, "AttachStdout", true, "AttachStderr", true, "Healthcheck",
                  "Test", "NONE", "HostConfig", host);
    if (!body)
        return fail_memory(error), NULL;
    if (could_leave_setuid(settings, engine) &&
        !json_add_raw(json_object_get(body, "Cmd"), NO_SETUID_WORD))
        return fail_memory(error), NULL;
    add_limits(host, settings, engine);
    add_privileges(host, options);
    if (settings->published && settings->shares_folders)
        add_ports(body, host, settings->published);
    if (add_mounts(body, host, settings, engine, error) != CELLKEEP_OK ||
        add_gpus(host, cellkeep_options_text(options, CELLKEEP_OPTION_GPUS), error) != CELLKEEP_OK)
        return NULL;
    return TAKE(body);
}
