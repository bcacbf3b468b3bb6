/* Opening and closing a place, and what it says of itself. */
#include "executors/places/environment.h"
#include "executors/places/internal.h"
#include "executors/places/network/policy.h"
#include "support/json.h"

#include <string.h>
#include <sys/wait.h>

#define END_PATIENCE (700 * MILLISECOND)
/* A busy engine can take this long to remove a container. After it, the supervisor on the host goes
 * on alone. */
#define RELEASE_PATIENCE (15 * SECOND)

static bool take_packet(void *data, const struct packet *packet)
{
    struct place *place = data;
    return packet->channel == FILES_CHANNEL ? workspace_take_packet(place, packet)
                                            : tunnels_take(&place->kernel_sockets.tunnels, packet);
}

static void set_closed(struct place *place, struct loop *loop, struct events *events,
                       const cellkeep_options *options)
{
    const struct place_kind *kind = place_kind_for(options);
    *place = (struct place){
        .kind = kind,
        .loop = loop,
        .events = events,
        .options = options,
        .stream = {.loop = loop, .fd = -1, .take_other = take_packet, .owner = place},
        .traits = kind->traits,
        .shares_folders = kind->shares_folders,
        .pid_counter = -1,
        .init = {.on_output = job_keep_tail, .owner = &place->log},
        .log = BUFFER(4 * KIB),
    };
}

struct place *place_new(struct loop *loop, struct events *events, const cellkeep_options *options,
                        cellkeep_error **error)
{
    const struct place_kind *kind = place_kind_for(options);
    if (policy_check(options, error) != CELLKEEP_OK ||
        limits_check(kind, options, error) != CELLKEEP_OK ||
        (kind->check && kind->check(options, error) != CELLKEEP_OK))
        return NULL;
    struct place *place = malloc(sizeof *place);
    if (place)
        set_closed(place, loop, events, options);
    else
        fail_memory(error);
    return place;
}

void place_free(struct place *place)
{
    free(place);
}

cellkeep_status place_furnish(struct place *place, struct host_supervisor *supervisor,
                              cellkeep_error **error)
{
    place->host_supervisor = supervisor;
    place->phase = PLACE_DOWN;
    return workspace_open(place, error);
}

static cellkeep_status begin_opening(struct place *place, cellkeep_error **error)
{
    if (!place->env && !(place->env = environment_for_code(place->options)))
        return fail_memory(error);
    if (!place->host_supervisor) {
        struct host_supervisor *supervisor = host_supervisor_new(place->env, NULL, error);
        TRY(supervisor ? place_furnish(place, supervisor, error) : CELLKEEP_UNAVAILABLE);
    }
    if (!place->network.is_inherited)
        network_let_go(place);
    protection_let_go(place);
    remote_cut(place);
    place->limits.has_begun = false;
    return place->kind->open(place, error);
}

void place_open(struct place *place)
{
    cellkeep_error_free(TAKE(place->error));
    place->phase = begin_opening(place, &place->error) == CELLKEEP_OK ? PLACE_OPENING : PLACE_DOWN;
    loop_again(place->loop);
}

/* While the kernel starts there is time to look over the work directory. */
static void become_open(struct place *place)
{
    place->phase = PLACE_OPEN;
    place_watch_changes(place);
}

static void run_init(struct place *place)
{
    if (listeners_start(place, &place->error) != CELLKEEP_OK) {
        place_give_up(place);
        return;
    }
    const char *command = cellkeep_options_text(place->options, CELLKEEP_OPTION_INIT);
    if (!command || place->is_initialised) {
        become_open(place);
        return;
    }
    place->phase = PLACE_INITIALISING;
    json_auto_t *argv = json_pack("[sss]", "sh", "-c", command);
    buffer_free(&place->log);
    place_spawn(place, &place->init, WORK_FOLDER, argv, NULL);
}

static void check_init(struct place *place)
{
    const struct job *job = &place->init;
    if (job->phase == JOB_EXITED && job->value == 0) {
        place->is_initialised = true;
        stream_send(&place->stream, (struct packet){REQUEST_BASELINE});
        become_open(place);
    } else if (job->phase != JOB_RUNNING) {
        char end[64] = "could not be run by sh";
        if (job->phase == JOB_EXITED)
            describe_end(end, sizeof end, WIFSIGNALED(job->value) ? WTERMSIG(job->value) : 0,
                         WEXITSTATUS(job->value));
        AUTO_BUFFER note = BUFFER(4 * KIB);
        place_tell_of_network(place, 0, true, &note);
        fail(&place->error, CELLKEEP_UNAVAILABLE, "the init command %s%s%s%s%s", end,
             note.size ? "." : "", buffer_text(&note), place->log.size ? "\n" : "",
             buffer_text(&place->log));
        place_give_up(place);
    }
}

void place_give_up(struct place *place)
{
    stream_close(&place->stream);
    place->phase = PLACE_DOWN;
    loop_again(place->loop);
}

static void explain_no_greeting(struct place *place)
{
    if (place->stream.other_version)
        fail(&place->error, CELLKEEP_UNAVAILABLE,
             "the %s speaks version %d of cellkeep's stream, and this library version %d",
             place->kind->started_thing, place->stream.other_version, PROTOCOL_VERSION);
    else
        fail(&place->error, CELLKEEP_UNAVAILABLE, "the %s ended as soon as it had started%s%s",
             place->kind->started_thing, place->log.size ? "\n" : "", buffer_text(&place->log));
}

static void advance_opening(struct place *place)
{
    if (place->phase == PLACE_OPENING) {
        if (place->kind->advance && place->kind->advance(place, &place->error) != CELLKEEP_OK)
            place->phase = PLACE_DOWN;
        else if (stream_is_open(&place->stream))
            place->phase = PLACE_GREETING;
    }
    stream_advance(&place->stream);
    network_check_ports(place);
    if (place->phase == PLACE_GREETING && place->stream.pid && limits_open(place) &&
        protection_open(place) && transfers_fill(place) && network_open(place))
        run_init(place);
    else if (place->phase == PLACE_INITIALISING)
        check_init(place);
    if (place->phase == PLACE_GREETING && !stream_is_open(&place->stream))
        explain_no_greeting(place);
    if (place->phase != PLACE_OPENING && !stream_is_open(&place->stream))
        place->phase = PLACE_DOWN;
}

static void forget_all(struct place *place)
{
    workspace_free(&place->workspace);
    protection_free(&place->protection);
    free(place->python);
    free(place->container);
    free(place->image);
    json_decref(place->env);
    json_decref(place->job_env);
    close_descriptor(&place->pid_counter);
    buffer_free(&place->log);
    cellkeep_error_free(place->error);
    struct place_listener *listeners = place->listeners;
    set_closed(place, place->loop, place->events, place->options);
    place->listeners = listeners;
}

/* Lets go of a supervisor on the host, and if that was its last user, waits for it to clean up. */
static void release(struct place *place, struct host_supervisor *supervisor)
{
    loop_again(place->loop);
    place->phase = PLACE_RELEASING;
    place->host_supervisor = supervisor && host_supervisor_release(supervisor) ? supervisor : NULL;
    place->deadline = clock_now() + RELEASE_PATIENCE;
}

static void advance_releasing(struct place *place)
{
    struct host_supervisor *supervisor = place->host_supervisor;
    if (supervisor && host_supervisor_await(supervisor, place->loop, place->deadline))
        release(place, host_supervisor_free(supervisor));
    if (remote_await(place, place->deadline) && !place->host_supervisor &&
        network_has_closed(place) && workspace_has_closed(place))
        forget_all(place);
}

static void advance_ending(struct place *place)
{
    stream_advance(&place->stream);
    if (place->stream.unacknowledged && !loop_due(place->loop, place->deadline))
        return;
    stream_close(&place->stream);
    remote_let_go(place);
    if (!place->kind->abort || place->kind->abort(place))
        release(place, place->host_supervisor);
}

void place_advance(struct place *place)
{
    if (place->phase == PLACE_RELEASING) {
        advance_releasing(place);
    } else if (place->phase == PLACE_ENDING) {
        advance_ending(place);
    } else if (place->phase != PLACE_CLOSED) {
        if (place->phase != PLACE_DOWN)
            advance_opening(place);
        tunnels_advance(&place->kernel_sockets.tunnels);
        workspace_advance(place);
    }
}

void place_close(struct place *place)
{
    if (place->phase == PLACE_CLOSED || place->phase >= PLACE_ENDING)
        return;
    place_end_block(place);
    place_disconnect_kernel(place);
    listeners_stop(place);
    network_let_go(place);
    workspace_close(place);
    /* The last user of the supervisor on the host need not ask: everything ends with it. */
    const struct host_supervisor *supervisor = place->host_supervisor;
    if (supervisor && (supervisor->users > 1 || supervisor->parent))
        stream_send(&place->stream, (struct packet){REQUEST_END});
    else
        stream_close(&place->stream);
    place->phase = PLACE_ENDING;
    place->deadline = clock_now() + END_PATIENCE + place->traits.network_margin;
    loop_again(place->loop);
}

enum place_phase place_phase(const struct place *place)
{
    return place->phase;
}

cellkeep_error *place_take_error(struct place *place)
{
    return TAKE(place->error);
}

bool place_is_preparing(const struct place *place)
{
    return place->is_preparing || limits_are_preparing(place) || protection_is_preparing(place) ||
           place_is_transferring(place) || place_is_keeping_files(place);
}

const char *place_explain_delay(const struct place *place, const char **printed)
{
    bool is_initialising = place->phase == PLACE_INITIALISING;
    *printed = is_initialising ? buffer_text(&place->log) : "";
    return is_initialising ? "the init command did not end" : place->kind->delay;
}

const char *place_explain_loss(const struct place *place)
{
    return place->kind->explain_loss ? place->kind->explain_loss(place) : NULL;
}

bool place_has_caught_up(const struct place *place)
{
    return !place->stream.unacknowledged && !place->workspace.is_looking &&
           !place->protection.unanswered && limits_have_caught_up(place);
}

const struct place_traits *place_traits(const struct place *place)
{
    return &place->traits;
}

bool place_would_have_our_programs(const cellkeep_options *options)
{
    return place_kind_for(options)->traits.has_our_programs;
}

const char *place_image(const struct place *place)
{
    return place->image;
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_t *value = json_string(text);
    json_object_set_new(object, key, value ? value : json_null());
}

void place_describe(const struct place *place, json_t *description)
{
    set_text(description, "work_dir", place_folder_for_caller(place, WORK_FOLDER));
    set_text(description, "container", place->container);
    set_text(description, "image", place->image);
    set_text(description, "python", place->python);
}

const json_t *place_environment(const struct place *place)
{
    return place->env;
}

const char *place_python(const struct place *place)
{
    return place->python;
}

void place_set_python(struct place *place, const char *python, json_t *additions)
{
    free(place->python);
    json_decref(place->job_env);
    place->python = strdup(python);
    place->job_env = json_incref(additions);
}
