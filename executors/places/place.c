/* Opening and closing a place, and what it says of itself. */
#include "executors/gateway/policy.h"
#include "executors/model/secrets.h"
#include "executors/places/environment.h"
#include "executors/places/internal.h"
#include "support/json.h"
#include "support/text.h"

#include <string.h>
#include <sys/wait.h>

#define END_PATIENCE (700 * MILLISECOND)
/* A busy engine can take this long to remove a container. After it, the supervisor on the host goes
 * on alone. */
#define RELEASE_PATIENCE (15 * SECOND)

static bool take_packet(void *data, const struct packet *packet)
{
    struct place *place = data;
    return packet->channel == FILES_CHANNEL ? workspace_take_packet(place->workspace, packet)
                                            : tunnels_take(&place->kernel_sockets.tunnels, packet);
}

/* Keeps only what lasts from one opening to the next. */
static void set_closed(struct place *place)
{
    const struct link *link = &place->link;
    const struct place_kind *kind = place_kind_for(link->options);
    *place = (struct place){
        .kind = kind,
        .link =
            {link->loop, link->events, link->options,
             .stream = {.loop = link->loop, .fd = -1, .take_other = take_packet, .owner = place},
             .traits = kind->traits},
        .workspace = place->workspace,
        .limits = place->limits,
        .listeners = place->listeners,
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
        limits_check(options, kind->find_supervisor, error) != CELLKEEP_OK ||
        (kind->check && kind->check(options, error) != CELLKEEP_OK))
        return NULL;
    struct place *place = malloc(sizeof *place);
    if (place) {
        *place = (struct place){.link = {loop, events, options},
                                .workspace = workspace_new(&place->link),
                                .limits = limits_new(&place->link)};
        set_closed(place);
    }
    if (place && place->workspace && place->limits)
        return place;
    place_free(place);
    fail_memory(error);
    return NULL;
}

void place_free(struct place *place)
{
    if (!place)
        return;
    workspace_free(place->workspace);
    limits_free(place->limits);
    free(place);
}

cellkeep_status place_furnish(struct place *place, struct host_supervisor *supervisor,
                              cellkeep_error **error)
{
    place->link.host_supervisor = supervisor;
    place->phase = PLACE_DOWN;
    return workspace_open(place->workspace, error);
}

static cellkeep_status begin_opening(struct place *place, cellkeep_error **error)
{
    if (!place->env && !(place->env = environment_for_code(place->link.options)))
        return fail_memory(error);
    if (!place->link.host_supervisor) {
        struct host_supervisor *supervisor =
            host_supervisor_new_at(place->env, place->wished_token);
        if (!supervisor)
            supervisor = host_supervisor_new(place->env, NULL, error);
        TRY(supervisor ? place_furnish(place, supervisor, error) : CELLKEEP_UNAVAILABLE);
    }
    if (!place->network.is_inherited)
        network_let_go(place);
    workspace_let_go(place->workspace);
    remote_cut(&place->link);
    limits_let_go(place->limits);
    place->link.supervisor_pid = 0;
    return place->kind->open(place, error);
}

void place_open(struct place *place)
{
    cellkeep_error_free(TAKE(place->link.error));
    place->phase =
        begin_opening(place, &place->link.error) == CELLKEEP_OK ? PLACE_OPENING : PLACE_DOWN;
    loop_again(place->link.loop);
}

/* While the kernel starts there is time to look over the work directory. */
static void become_open(struct place *place)
{
    place->phase = PLACE_OPEN;
    workspace_watch_changes(place->workspace);
}

static void run_init(struct place *place)
{
    if (listeners_start(place, &place->link.error) != CELLKEEP_OK) {
        place_give_up(place);
        return;
    }
    const char *command = cellkeep_options_text(place->link.options, CELLKEEP_OPTION_INIT);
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
        stream_send(&place->link.stream, (struct packet){REQUEST_BASELINE});
        become_open(place);
    } else if (job->phase != JOB_RUNNING) {
        char end[64] = "could not be run by sh";
        if (job->phase == JOB_EXITED)
            describe_end(end, sizeof end, WIFSIGNALED(job->value) ? WTERMSIG(job->value) : 0,
                         WEXITSTATUS(job->value));
        AUTO_BUFFER note = BUFFER(4 * KIB);
        place_tell_of_network(place, 0, true, &note);
        fail(&place->link.error, CELLKEEP_UNAVAILABLE, "the init command %s%s%s%s%s", end,
             note.size ? "." : "", buffer_text(&note), place->log.size ? "\n" : "",
             buffer_text(&place->log));
        place_give_up(place);
    }
}

void place_give_up(struct place *place)
{
    link_give_up(&place->link);
    place->phase = PLACE_DOWN;
}

static void explain_no_greeting(struct place *place)
{
    if (place->link.stream.other_version)
        fail(&place->link.error, CELLKEEP_UNAVAILABLE,
             "the %s speaks version %d of cellkeep's stream, and this library version %d",
             place->link.traits.started_thing, place->link.stream.other_version, PROTOCOL_VERSION);
    else
        fail(&place->link.error, CELLKEEP_UNAVAILABLE, "the %s ended as soon as it had started%s%s",
             place->link.traits.started_thing, place->log.size ? "\n" : "",
             buffer_text(&place->log));
}

static bool have_parts_opened(struct place *place)
{
    pid_t (*find_supervisor)(const struct place *) = place->kind->find_supervisor;
    if (find_supervisor && place->link.traits.shares_folders && !place->link.supervisor_pid)
        place->link.supervisor_pid = find_supervisor(place);
    return (!find_supervisor || limits_open(place->limits)) &&
           workspace_has_opened(place->workspace) && network_open(place);
}

/* The supervisor may have gone, or one of the parts may have given the link up. */
static void notice_end_of_stream(struct place *place)
{
    if (place->phase == PLACE_OPENING || stream_is_open(&place->link.stream))
        return;
    if (place->phase == PLACE_GREETING && !place->link.error)
        explain_no_greeting(place);
    place->phase = PLACE_DOWN;
}

static void advance_opening(struct place *place)
{
    if (place->phase == PLACE_OPENING) {
        if (place->kind->advance && place->kind->advance(place, &place->link.error) != CELLKEEP_OK)
            place->phase = PLACE_DOWN;
        else if (stream_is_open(&place->link.stream))
            place->phase = PLACE_GREETING;
    }
    stream_advance(&place->link.stream);
    network_check_ports(place);
    if (place->phase == PLACE_GREETING && place->link.stream.pid && have_parts_opened(place))
        run_init(place);
    else if (place->phase == PLACE_INITIALISING)
        check_init(place);
}

static void forget_all(struct place *place)
{
    link_clear(&place->link);
    limits_clear(place->limits);
    buffer_free(&place->fork_filling.fault);
    free(place->python);
    free(place->container);
    free(place->image);
    json_decref(place->env);
    json_decref(place->job_env);
    close_descriptor(&place->pid_counter);
    buffer_free(&place->log);
    set_closed(place);
}

/* Lets go of a supervisor on the host, and if that was its last user, waits for it to clean up. */
static void release(struct place *place, struct host_supervisor *supervisor)
{
    loop_again(place->link.loop);
    place->phase = PLACE_RELEASING;
    place->link.host_supervisor =
        supervisor && host_supervisor_release(supervisor) ? supervisor : NULL;
    place->deadline = clock_now() + RELEASE_PATIENCE;
}

static void advance_releasing(struct place *place)
{
    struct host_supervisor *supervisor = place->link.host_supervisor;
    if (supervisor && host_supervisor_await(supervisor, place->link.loop, place->deadline))
        release(place, host_supervisor_free(supervisor));
    if (remote_await(&place->link, place->deadline) && !place->link.host_supervisor &&
        network_has_closed(place) && workspace_has_closed(place->workspace, place->deadline))
        forget_all(place);
}

static void advance_ending(struct place *place)
{
    stream_advance(&place->link.stream);
    if (place->link.stream.unacknowledged && !loop_due(place->link.loop, place->deadline))
        return;
    stream_close(&place->link.stream);
    remote_let_go(&place->link);
    if (!place->kind->abort || place->kind->abort(place))
        release(place, place->link.host_supervisor);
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
        workspace_advance(place->workspace);
        notice_end_of_stream(place);
    }
}

void place_close(struct place *place)
{
    if (place->phase == PLACE_CLOSED || place->phase >= PLACE_ENDING)
        return;
    limits_end_block(place->limits);
    place_disconnect_kernel(place);
    listeners_stop(place);
    network_let_go(place);
    workspace_close(place->workspace);
    /* The last user of the supervisor on the host need not ask: everything ends with it. */
    const struct host_supervisor *supervisor = place->link.host_supervisor;
    if (supervisor && (supervisor->users > 1 || supervisor->parent))
        stream_send(&place->link.stream, (struct packet){REQUEST_END});
    else
        stream_close(&place->link.stream);
    place->phase = PLACE_ENDING;
    place->deadline = clock_now() + END_PATIENCE + place->link.traits.network_margin;
    loop_again(place->link.loop);
}

enum place_phase place_phase(const struct place *place)
{
    return place->phase;
}

cellkeep_error *place_take_error(struct place *place)
{
    return TAKE(place->link.error);
}

bool place_is_preparing(const struct place *place)
{
    return place->is_preparing || workspace_is_preparing(place->workspace) ||
           (place->phase == PLACE_GREETING && limits_are_preparing(place->limits));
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
    return !place->link.stream.unacknowledged && workspace_has_caught_up(place->workspace) &&
           limits_have_caught_up(place->limits);
}

struct workspace *place_workspace(const struct place *place)
{
    return place->workspace;
}

struct limits *place_limits(const struct place *place)
{
    return place->limits;
}

const char *place_private_folder(const struct place *place)
{
    return place->link.host_supervisor->folder;
}

void place_write_folder_token(const struct place *place, char *token, size_t size)
{
    const char *seen = host_supervisor_find_token(place_folder(place, WORK_FOLDER));
    snprintf(token, size, "%s", seen ? seen : host_supervisor_token(place->link.host_supervisor));
}

char *place_wished_work_dir(const struct place *place)
{
    const char *own = place->link.outer[WORK_FOLDER], *token = host_supervisor_find_token(own);
    AUTO_FREE char *path =
        token && *place->wished_token
            ? text_format("%.*s%s/work", (int)(token - own), own, place->wished_token)
            : NULL;
    return path && host_supervisor_find_token(path) == path + (token - own) &&
                   !text_equals(path, own)
               ? TAKE(path)
               : NULL;
}

void place_wish_for_folder(struct place *place, const char *token)
{
    /* Elsewhere code sees the same paths, whatever that folder is called. */
    bool shows = place->link.traits.has_our_programs &&
                 cellkeep_options_place_is(place->link.options, CELLKEEP_PLACE_TEMPORARY);
    snprintf(place->wished_token, sizeof place->wished_token, "%s", shows ? token : "");
}

const char *place_folder(const struct place *place, enum place_folder folder)
{
    return place->link.inner[folder];
}

const char *place_folder_for_caller(const struct place *place, enum place_folder folder)
{
    return place->link.outer[folder];
}

const struct place_traits *place_traits(const struct place *place)
{
    return &place->link.traits;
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

json_t *place_environment(const struct place *place)
{
    json_t *env = variables_inner(place->link.options);
    json_auto_t *outer = json_deep_copy(place->env);
    json_object_update_missing(env, outer);
    return env;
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
