/* The place of a forked session: inside another executor's place, under a supervisor of its own,
 * which the forked kernel starts and which calls in through a socket. In a remote place, that
 * socket is the source's supervisor's, and leads here over the source's link. */
#include "executors/link/listener.h"
#include "executors/places/internal.h"
#include "support/json.h"
#include "support/text.h"

#include <limits.h>
#include <sys/wait.h>

#include <errno.h>
#include <sys/socket.h>

struct forked {
    struct listener listener;
    int stream;
    bool has_opened;
};

static cellkeep_status forked_open(struct place *place, cellkeep_error **error)
{
    struct forked *forked = place->state;
    if (forked->has_opened)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the place that this forked session ran in has ended; stop and start it");
    forked->has_opened = true;
    return CELLKEEP_OK;
}

static cellkeep_status forked_advance(struct place *place, cellkeep_error **error)
{
    struct forked *forked = place->state;
    if (place->link.remote.carrier)
        return stream_is_open(&place->link.stream) ? CELLKEEP_OK : forked_open(place, error);
    forked->stream = listener_accept(&forked->listener);
    if (forked->stream < 0 && (errno == EAGAIN || errno == EINTR))
        return CELLKEEP_OK;
    cellkeep_status status = CELLKEEP_OK;
    if (forked->stream < 0)
        status = fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot take up the forked session");
    else
        stream_open(&place->link.stream, forked->stream);
    listener_close(&forked->listener);
    return status;
}

static bool forked_abort(struct place *place)
{
    AUTO_FREE struct forked *forked = TAKE(place->state);
    listener_close(&forked->listener);
    shutdown(forked->stream, SHUT_RDWR);
    close_descriptor(&forked->stream);
    return true;
}

/* Once it has closed, the place is of the kind that its options ask for again. */
static const struct place_kind forked_place = {
    .delay = "the forked session's supervisor did not answer",
    .open = forked_open,
    .advance = forked_advance,
    .abort = forked_abort,
};

cellkeep_status place_check_forking(const struct place *source, bool fresh, cellkeep_error **error)
{
    if (source->kernel_sockets.has_published_ports)
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a session in a container can be forked only with --transport ipc");
    if (fresh && !source->link.traits.is_bare_host)
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a fork in a closed place cannot have its own folders");
    return CELLKEEP_OK;
}

static char *copy_text(const char *text)
{
    return text ? strdup(text) : NULL;
}

static cellkeep_status inherit(struct place *place, const struct place *source, bool fresh,
                               cellkeep_error **error)
{
    place->link.traits = source->link.traits;
    place->link.traits.started_thing = "forked session's supervisor";
    network_inherit(place, source);
    limits_inherit(place->limits, source->limits);
    place->container = copy_text(source->container);
    place->image = copy_text(source->image);
    place->shares_pids = source->shares_pids;
    place->is_initialised = !fresh;
    AUTO_FREE char *own_folder = NULL;
    TRY(workspace_inherit(place->workspace, source->workspace, fresh, &own_folder, error));
    if (!(place->env = json_deep_copy(source->env)))
        return fail_memory(error);
    struct host_supervisor *supervisor =
        fresh ? host_supervisor_new(place->env, source->link.host_supervisor, error)
              : host_supervisor_share(source->link.host_supervisor);
    TRY(supervisor ? place_furnish(place, supervisor, error) : CELLKEEP_UNAVAILABLE);
    char *const *folders = fresh ? place->link.outer : source->link.inner;
    return link_name_folders(&place->link, own_folder ? own_folder : folders[WORK_FOLDER],
                             folders[RUN_FOLDER], error);
}

static cellkeep_status listen_for_fork(struct place *place, const char *name,
                                       cellkeep_error **error)
{
    struct forked *forked = place->state;
    AUTO_FREE char *path = text_format("%s/%s", place->link.outer[RUN_FOLDER], name);
    if (!path || !listener_open(&forked->listener, place->link.loop, path))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot listen for the forked session");
    link_share_file(&place->link, path);
    return CELLKEEP_OK;
}

cellkeep_status place_expect_fork(struct place *place, const struct place *source, bool fresh,
                                  json_t *order, cellkeep_error **error)
{
    struct forked *forked = malloc(sizeof *forked);
    if (!forked)
        return fail_memory(error);
    *forked = (struct forked){.listener = {.fd = -1}, .stream = -1};
    place->state = forked;
    place->kind = &forked_place;
    place->phase = PLACE_DOWN;
    TRY(inherit(place, source, fresh, error));

    char name[9];
    text_random(name, sizeof name);
    AUTO_FREE char *far_path = text_format("%s/%s", place_folder(place, RUN_FOLDER), name);
    if (!far_path)
        return fail_memory(error);
    TRY(source->link.remote.carrier ? remote_open_fork(&place->link, &source->link, far_path, error)
                                    : listen_for_fork(place, name, error));
    json_t *program = json_sprintf("/proc/%d/exe", source->link.stream.pid);
    const char *work_dir =
        fresh || workspace_undoes_files(place->workspace) ? place_folder(place, WORK_FOLDER) : NULL;
    json_t *fields = json_pack("{ss so ss?}", "supervisor_socket", far_path, "supervisor_program",
                               program, "work_dir", work_dir);
    return json_object_update_new(order, fields) == 0 ? CELLKEEP_OK : fail_memory(error);
}

bool place_describe_forks_kernel(const struct place *place, json_t *order)
{
    const struct kernel_sockets *sockets = &place->kernel_sockets;
    json_t *fields = json_pack("{ss ss?}", "connection_file", sockets->file, "connection",
                               place->link.traits.shares_folders ? NULL : sockets->file_text);
    return json_object_update_new(order, fields) == 0;
}

void place_follow_fork(struct place *place, struct job *job)
{
    stream_follow(&place->link.stream, job, FORKED_JOB);
}

void place_fill_fork(struct place *source, struct place *fork)
{
    struct fork_filling *own = &source->fork_filling;
    json_auto_t *argv = json_array();
    json_add_raw(argv, "/proc/%d/exe", source->link.stream.pid);
    json_add_raw(argv, "clone");
    json_add_raw(argv, "%s", place_folder(source, WORK_FOLDER));
    json_add_raw(argv, "%s", place_folder(fork, WORK_FOLDER));
    place_forget(source, &own->job);
    buffer_free(&own->fault);
    own->fault = BUFFER(PATH_MAX);
    own->job = (struct job){.on_output = job_keep_tail, .owner = &own->fault};
    place_spawn(source, &own->job, WORK_FOLDER, argv, NULL);
}

bool place_has_filled_fork(struct place *source, cellkeep_error **error)
{
    const struct fork_filling *own = &source->fork_filling;
    const struct job *job = &own->job;
    bool has_exited = job->phase == JOB_EXITED && WIFEXITED(job->value);
    if (job->phase != JOB_RUNNING && (!has_exited || job->value))
        fail(error, CELLKEEP_UNAVAILABLE, "cannot copy %s for the fork: %s",
             own->fault.size ? own->fault.data : "the work directory",
             has_exited ? explain_file_failure(WEXITSTATUS(job->value)) : "the copy was cut short");
    return job->phase != JOB_RUNNING;
}
