#include "executors/places/place.h"

#include "executors/places/environment.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define END_PATIENCE (700 * MILLISECOND)
/* A busy engine can take this long to remove a container. After it, the keeper goes on alone. */
#define RELEASE_PATIENCE (15 * SECOND)

void place_init(struct place *place, const struct place_ops *ops, struct loop *loop,
                struct events *events, const cellkeep_options *options)
{
    *place = (struct place){
        .ops = ops,
        .loop = loop,
        .events = events,
        .options = options,
        .link = {.loop = loop, .fd = -1},
        .pid_counter = -1,
        .init = {.on_output = job_keep_tail, .owner = &place->init_output},
        .init_output = BUFFER(4 * KIB),
    };
}

static cellkeep_status find_work_dir(struct place *place, cellkeep_error **error)
{
    const cellkeep_options *options = place->options;
    const char *given = cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR);
    AUTO_FREE char *temporary = text_format("%s/work", place->keeper->folder);
    bool wants_temporary = cellkeep_options_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR) ||
                           cellkeep_options_flag(options, CELLKEEP_OPTION_DOCKER);
    const char *path = given ? given : wants_temporary ? temporary : ".";
    if (!path || !folder_make(path, 0777) || !(place->work_dir = realpath(path, NULL)))
        return fail_errno(error, CELLKEEP_INVALID, "cannot use the work directory %s",
                          path ? path : "");
    if (text_find_invalid(place->work_dir, strlen(place->work_dir)))
        return fail(error, CELLKEEP_INVALID, "the path of the work directory is not UTF-8: %s",
                    place->work_dir);
    return CELLKEEP_OK;
}

cellkeep_status place_furnish(struct place *place, struct keeper *keeper, cellkeep_error **error)
{
    place->keeper = keeper;
    place->phase = PLACE_DOWN;
    place->run_dir = text_format("%s/run", keeper->folder);
    if (!place->run_dir || !folder_make(place->run_dir, 0700))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a folder in %s",
                          keeper->folder);
    return place->work_dir ? CELLKEEP_OK : find_work_dir(place, error);
}

static cellkeep_status begin_opening(struct place *place, cellkeep_error **error)
{
    if (!place->env && !(place->env = environment_for_code(place->options)))
        return fail_memory(error);
    if (!place->keeper) {
        struct keeper *keeper = keeper_new(place->env, NULL, error);
        TRY(keeper ? place_furnish(place, keeper, error) : CELLKEEP_UNAVAILABLE);
    }
    return place->ops->open(place, error);
}

void place_open(struct place *place)
{
    cellkeep_error_free(TAKE(place->error));
    place->phase = begin_opening(place, &place->error) == CELLKEEP_OK ? PLACE_OPENING : PLACE_DOWN;
    loop_again(place->loop);
}

static void run_init(struct place *place)
{
    const char *command = cellkeep_options_text(place->options, CELLKEEP_OPTION_INIT);
    place->phase = command && !place->initialised ? PLACE_INITIALISING : PLACE_OPEN;
    if (place->phase == PLACE_OPEN)
        return;
    json_auto_t *argv = json_pack("[sss]", "sh", "-c", command);
    buffer_free(&place->init_output);
    place_spawn(place, &place->init, true, argv, NULL);
}

static void check_init(struct place *place)
{
    const struct job *job = &place->init;
    if (job->phase == JOB_EXITED && job->value == 0) {
        place->phase = PLACE_OPEN;
        place->initialised = true;
        link_send(&place->link, REQUEST_BASELINE, 0, 0, NULL, 0);
    } else if (job->phase != JOB_RUNNING) {
        char end[64] = "could not be run by sh";
        if (job->phase == JOB_EXITED)
            describe_end(end, sizeof end, WIFSIGNALED(job->value) ? WTERMSIG(job->value) : 0,
                         WEXITSTATUS(job->value));
        fail(&place->error, CELLKEEP_UNAVAILABLE, "the init command %s%s%s%s", end,
             place->offline ? " (the container has no network; --network bridge allows it)" : "",
             place->init_output.size ? "\n" : "", buffer_text(&place->init_output));
        place_give_up(place);
    }
}

void place_give_up(struct place *place)
{
    link_close(&place->link);
    place->phase = PLACE_DOWN;
    loop_again(place->loop);
}

static void advance_opening(struct place *place)
{
    if (place->phase == PLACE_OPENING) {
        if (place->ops->advance && place->ops->advance(place, &place->error) != CELLKEEP_OK)
            place->phase = PLACE_DOWN;
        else if (place->link.fd >= 0)
            place->phase = PLACE_GREETING;
    }
    link_advance(&place->link);
    if (place->phase == PLACE_GREETING && place->link.pid)
        run_init(place);
    else if (place->phase == PLACE_INITIALISING)
        check_init(place);
    if (place->phase == PLACE_GREETING && place->link.fd < 0)
        fail(&place->error, CELLKEEP_UNAVAILABLE, "the %s ended as soon as it had started%s%s",
             place->container ? "container" : "supervisor", place->init_output.size ? "\n" : "",
             buffer_text(&place->init_output));
    if (place->phase != PLACE_OPENING && place->link.fd < 0)
        place->phase = PLACE_DOWN;
}

static void forget_all(struct place *place)
{
    free(place->work_dir);
    free(place->inner_work_dir);
    free(place->run_dir);
    free(place->inner_run_dir);
    free(place->python);
    free(place->container);
    free(place->image);
    json_decref(place->env);
    json_decref(place->job_env);
    close_descriptor(&place->pid_counter);
    buffer_free(&place->init_output);
    cellkeep_error_free(place->error);
    place_init(place, place->ops, place->loop, place->events, place->options);
}

/* Lets go of a keeper, and if that was its last user, waits for it to clean up. */
static void release(struct place *place, struct keeper *keeper)
{
    loop_again(place->loop);
    if (!keeper || !keeper_release(keeper)) {
        forget_all(place);
        return;
    }
    place->keeper = keeper;
    place->phase = PLACE_RELEASING;
    place->deadline = clock_now() + RELEASE_PATIENCE;
    loop_watch(place->loop, keeper->fd, EPOLLIN);
}

static void advance_closing(struct place *place)
{
    if (place->phase == PLACE_RELEASING) {
        if (keeper_has_finished(place->keeper) || loop_due(place->loop, place->deadline)) {
            loop_watch(place->loop, place->keeper->fd, 0);
            release(place, keeper_free(place->keeper));
        }
        return;
    }
    link_advance(&place->link);
    if (place->link.unacknowledged && !loop_due(place->loop, place->deadline))
        return;
    link_close(&place->link);
    if (!place->ops->abort || place->ops->abort(place))
        release(place, place->keeper);
}

void place_advance(struct place *place)
{
    if (place->phase >= PLACE_ENDING)
        advance_closing(place);
    else if (place->phase != PLACE_CLOSED && place->phase != PLACE_DOWN)
        advance_opening(place);
}

void place_close(struct place *place)
{
    if (place->phase == PLACE_CLOSED || place->phase >= PLACE_ENDING)
        return;
    /* A keeper's last user need not ask: everything ends with it. */
    if (place->keeper && (place->keeper->users > 1 || place->keeper->parent))
        link_send(&place->link, REQUEST_END, 0, 0, NULL, 0);
    else
        link_close(&place->link);
    place->phase = PLACE_ENDING;
    place->deadline = clock_now() + END_PATIENCE;
    loop_again(place->loop);
}

void place_spawn(struct place *place, struct job *job, bool in_work_dir, const json_t *argv,
                 const json_t *env)
{
    json_auto_t *additions = json_array();
    json_array_extend(additions, place->job_env);
    json_array_extend(additions, (json_t *)env);
    /* A block may have removed it. */
    folder_make(place->work_dir, 0777);
    link_spawn(&place->link, job, in_work_dir ? place->inner_work_dir : place->inner_run_dir, argv,
               additions);
}

cellkeep_status place_write(struct place *place, const char *path, const char *data, size_t size,
                            cellkeep_error **error)
{
    const char *name;
    AUTO_CLOSE int root = open(place->run_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int folder = root < 0 ? -1 : folder_open_parent(root, path, true, &name);
    if (folder < 0 || (!file_create(folder, name, 0755, data, size) && errno != EEXIST))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write %s in %s", path,
                          place->run_dir);
    return CELLKEEP_OK;
}

void place_discard_later(struct place *place, const char *path)
{
    if (place->link.fd == place->keeper->fd)
        link_send(&place->link, REQUEST_DISCARD, 0, 0, path, strlen(path));
    else
        keeper_tell(place->keeper, (struct packet){REQUEST_DISCARD, 0, 0, (uint32_t)strlen(path)},
                    path);
}

void place_share(const struct place *place, const char *path)
{
    if (place->foreign_user)
        fchmodat(AT_FDCWD, path, 0777, AT_SYMLINK_NOFOLLOW);
}

long place_latest_pid(struct place *place)
{
    char digits[16] = "";
    if (!place->shares_pids)
        return 0;
    if (place->pid_counter < 0)
        place->pid_counter = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    return pread(place->pid_counter, digits, sizeof digits - 1, 0) > 0 ? strtol(digits, NULL, 10)
                                                                       : 0;
}
