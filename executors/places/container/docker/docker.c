/* The container as a place. A thread goes through the engine's blocking calls while it opens; after
 * that there is only the attached stream. */
#include "executors/places/container/docker/docker.h"

#include "executors/limits/process_list.h"
#include "executors/model/options.h"
#include "executors/places/container/common/progress_queue.h"
#include "executors/places/container/docker/container.h"
#include "executors/places/container/docker/engine_link.h"
#include "executors/places/container/docker/image.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* Linux gives it this inode always. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct opening {
    struct container container;
    struct connection *ports;
    struct task task;
    cellkeep_error *error;
    struct multiplex multiplex;
    struct progress_queue progress;
};

static void open_container(void *data)
{
    struct opening *opening = data;
    container_start(&opening->container, &opening->error);
}

static void discard_container(void *container)
{
    container_discard(container);
}

static bool docker_abort(struct place *place)
{
    struct opening *opening = place->state;
    if (!opening)
        return true;
    opening->container.engine.abandoned = true;
    if (!task_has_ended(&opening->task))
        return false;
    if (opening->container.guard.pid) {
        task_start(&opening->task, place->link.loop, discard_container, &opening->container);
        loop_again(place->link.loop);
        return false;
    }
    engine_close(&opening->container.engine);
    json_decref(opening->container.settings.env);
    file_rules_free(&opening->container.settings.rules);
    free(opening->container.id);
    attachment_close(&opening->container.attachment);
    connection_free(opening->ports);
    cellkeep_error_free(opening->error);
    progress_queue_free(&opening->progress);
    free(TAKE(place->state));
    return true;
}

static cellkeep_status name_things(struct place *place, cellkeep_error **error)
{
    const char *image = cellkeep_options_text(place->link.options, CELLKEEP_OPTION_IMAGE);
    if (!place->image)
        place->image = strdup(image                                      ? image
                              : options_are_command(place->link.options) ? BASE_IMAGE
                                                                         : KERNEL_IMAGE);
    place->link.traits.is_offline = container_is_offline(place->link.options);
    if (!place->image)
        return fail_memory(error);
    return link_name_folders(&place->link, container_work_dir(place->link.options), INNER_RUN_DIR,
                             error);
}

static cellkeep_status docker_open(struct place *place, cellkeep_error **error)
{
    if (!docker_abort(place))
        return fail(error, CELLKEEP_UNAVAILABLE, "the container before is still being removed");
    TRY(name_things(place, error));
    /* Without it, nobody would remove the container. */
    TRY(host_supervisor_revive(place->link.host_supervisor, place->env, error));
    struct opening *opening = place->state = calloc(1, sizeof *opening);
    if (!opening)
        return fail_memory(error);
    opening->progress = progress_queue_new(place->link.loop);
    struct container *container = &opening->container;
    container->host_supervisor = place->link.host_supervisor;
    container->predecessor = place->container;
    container->engine.audience = (struct audience){progress_queue_add, &opening->progress};
    if (settings_publish(place->link.options) && !(opening->ports = connection_new_tcp(error)))
        return CELLKEEP_UNAVAILABLE;
    container->settings = (struct settings){
        .options = place->link.options,
        .image = place->image,
        .work_dir = place->link.outer[WORK_FOLDER],
        .run_dir = place->link.outer[RUN_FOLDER],
        .shares_folders = place->link.traits.shares_folders,
        .published = opening->ports,
        .env = json_deep_copy(place->env),
    };
    if (!file_rules_copy(&container->settings.rules, workspace_rules(place->workspace)))
        return fail_memory(error);
    task_start(&opening->task, place->link.loop, open_container, opening);
    return CELLKEEP_OK;
}

/* Not so in a virtual machine, under a runtime with a kernel of its own, or from a container. */
static bool shares_pids(const struct place *place, const struct engine *engine)
{
    const char *runtime = cellkeep_options_text(place->link.options, CELLKEEP_OPTION_RUNTIME);
    struct utsname system;
    struct stat space;
    return uname(&system) == 0 &&
           text_equals(json_text_or(engine->info, "Name", NULL), system.nodename) &&
           text_equals(json_text_or(engine->info, "KernelVersion", NULL), system.release) &&
           text_among(runtime ? runtime : json_text_or(engine->info, "DefaultRuntime", NULL),
                      "runc crun") &&
           stat("/proc/self/ns/pid", &space) == 0 && space.st_ino == FIRST_PID_NAMESPACE;
}

static cellkeep_status take_short_cut(struct place *place, struct opening *opening,
                                      cellkeep_error **error)
{
    struct container *container = &opening->container;
    place->shares_pids = shares_pids(place, &container->engine);
    if (opening->ports)
        memcpy(place->kernel_sockets.published_ports, opening->ports->ports,
               sizeof opening->ports->ports);
    /* The engine can neither start a container nor copy from it once a folder it mounts is gone. */
    if (cellkeep_options_flag(place->link.options, CELLKEEP_OPTION_KEEP_CONTAINER))
        host_supervisor_keep_folder(place->link.host_supervisor);
    int *lifeline = &place->link.host_supervisor->lifeline;
    close_descriptor(lifeline);
    if ((*lifeline = fcntl(container->attachment.fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot take up the container");
    opening->multiplex = container->attachment.multiplex;
    opening->multiplex.complaints = &place->log;
    stream_open(&place->link.stream, *lifeline);
    place->link.stream.unwrap = multiplex_unwrap;
    place->link.stream.unwrap_state = &opening->multiplex;
    return stream_is_open(&place->link.stream) ? CELLKEEP_OK : fail_memory(error);
}

static cellkeep_status take_link(struct place *place, struct container *container,
                                 cellkeep_error **error)
{
    place->shares_pids = false;
    place->link.traits.has_work_dir_mounted = settings_mount_work_dir(&container->settings);
    struct remote_link *link = engine_link_new(container);
    return link ? remote_open(&place->link, link, error) : fail_memory(error);
}

static cellkeep_status take_up(struct place *place, struct opening *opening, cellkeep_error **error)
{
    struct container *container = &opening->container;
    bool shares_folders = container->settings.shares_folders;
    free(place->container);
    place->container = TAKE(container->id);
    json_object_update(place->env, container->settings.env);
    workspace_adopt_rules(place->workspace, &container->settings.rules);
    place->link.traits.has_other_user = container->settings.foreign_user;
    place->link.traits.memory_limit = container->settings.memory_limit;
    place->kernel_sockets.has_published_ports = shares_folders && opening->ports;
    /* A new container has none of what the init command did. */
    place->is_initialised = false;
    cellkeep_status status =
        shares_folders ? take_short_cut(place, opening, error) : take_link(place, container, error);
    connection_free(TAKE(opening->ports));
    attachment_close(&container->attachment);
    engine_close(&container->engine);
    return status;
}

static cellkeep_status docker_advance(struct place *place, cellkeep_error **error)
{
    struct opening *opening = place->state;
    bool finished = task_has_ended(&opening->task);
    progress_queue_pass_on(&opening->progress, place->link.events);
    place->is_preparing = opening->container.fetching;
    if (finished && opening->error)
        return fail_with(error, &opening->error);
    return finished ? take_up(place, opening, error) : CELLKEEP_OK;
}

struct search {
    const char *container;
    pid_t found;
};

static bool file_has(int folder, const char *name, const char *text)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER content = BUFFER(MIB);
    return fd >= 0 && file_read_all(fd, &content) && strstr(buffer_text(&content), text);
}

/* Engines name a container's control group after its id. */
static void try_process(void *data, pid_t pid, int folder)
{
    struct search *search = data;
    if (!search->found && file_has(folder, "comm", SUPERVISOR_NAME) &&
        file_has(folder, "cgroup", search->container))
        search->found = pid;
}

/* The pid that the engine tells may be another machine's, or a runtime's. */
static pid_t docker_find_supervisor(const struct place *place)
{
    struct search search = {.container = place->container};
    if (search.container && *search.container)
        processes_visit_all(try_process, &search);
    return search.found;
}

const struct place_kind docker_place = {
    .traits = {.shares_folders = true,
               .started_thing = "container",
               .has_own_memory = true,
               .lifeline = "container or the link to its engine"},
    .delay = "the Docker engine did not start the container",
    .check = settings_check_options,
    .open = docker_open,
    .advance = docker_advance,
    .abort = docker_abort,
    .find_supervisor = docker_find_supervisor,
};
