/* Forking a session: the kernel is asked for a copy of itself, and a new executor takes it up. */
#include "executors/core/operations/image_fork.h"
#include "executors/core/operations/shared.h"
#include "executors/runners/kernel/query.h"

#include "executors/core/server_tools.h"
#include "executors/model/fork_options.h"
#include "executors/model/options.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <dirent.h>
#include <string.h>
#include <sys/epoll.h>

enum fork_kind {
    SHARES_PLACE,
    /* In its source's place, with a work directory that is filled first. */
    COPIES_FILES,
    /* In namespaces of its own, which are made first. */
    NESTED,
    /* In a new place. */
    FROM_IMAGE,
};

struct forking {
    cellkeep_fork_options options;
    bool fresh;
    enum fork_kind kind;
    /* Its copy of the files is there, and is being made as it was at the step. */
    bool is_rewinding;
    /* Whatever comes first is done, and the kernel can be asked. */
    bool is_prepared;
    bool is_starting;
    struct query request;
    struct image_fork image;
    /* The DONE takes it over, or else `failed_fork` does. */
    cellkeep_executor *fork;
};

static cellkeep_status write_order(struct forking *forking, cellkeep_error **error)
{
    query_clear(&forking->request);
    forking->request.type = "cellkeep_fork_request";
    json_t *order = forking->request.content = json_pack("{sb}", "fresh", forking->fresh);
    const cellkeep_fork_options *options = &forking->options;
    if (!order ||
        (options->has_step &&
         json_object_set_new(order, "step", json_integer((json_int_t)options->step)) < 0) ||
        (options->has_seed &&
         json_object_set_new(order, "seed", json_integer((json_int_t)options->seed)) < 0))
        return fail_memory(error);
    return CELLKEEP_OK;
}

static cellkeep_status expect_kernel(cellkeep_executor *executor, cellkeep_error **error)
{
    struct forking *forking = executor->operation.state;
    cellkeep_executor *fork = forking->fork;
    json_t *order = forking->request.content;
    TRY(fork->runner->ops->state->expect_fork(fork->runner, executor->runner, error));
    return place_describe_forks_kernel(fork->place, order) &&
                   (forking->kind != NESTED || place_describe_enclosure(fork->place, order))
               ? CELLKEEP_OK
               : fail_memory(error);
}

/* Even if it is stopped and started, one with its own files must not come to write to its source's.
 * A pool's executors have temporary ones already. */
static cellkeep_status make_executor(cellkeep_executor *executor, cellkeep_error **error)
{
    struct forking *forking = executor->operation.state;
    AUTO(cellkeep_options) *options = cellkeep_options_copy(executor->options);
    if (!options)
        return fail_memory(error);
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_RESUME, NULL, error));
    if (forking->options.is_isolated)
        TRY(cellkeep_options_isolate(options, error));
    else if (forking->kind == NESTED)
        TRY(options_part_from_source(options, error));
    cellkeep_executor *fork = forking->fork = cellkeep_executor_new(options, error);
    if (!fork)
        return CELLKEEP_UNAVAILABLE;
    server_tools_inherit(fork->server_tools, executor->server_tools);
    return loop_watch(&executor->loop, fork->loop.fd, EPOLLIN) ? CELLKEEP_OK : fail_memory(error);
}

/* The source must be up, or the fork would be made ready for a place that is about to change. */
static cellkeep_status begin_preparing(cellkeep_executor *executor, cellkeep_error **error)
{
    struct forking *forking = executor->operation.state;
    TRY(make_executor(executor, error));
    cellkeep_executor *fork = forking->fork;
    fork->has_been_used = true;
    fork->has_been_in_image = executor->has_been_in_image;
    TRY(write_order(forking, error));
    if (forking->kind == NESTED)
        return place_open_isolated(fork->place, executor->place, error);
    TRY(place_expect_fork(fork->place, executor->place, forking->fresh, forking->request.content,
                          error));
    TRY(expect_kernel(executor, error));
    if (forking->kind == COPIES_FILES)
        place_fill_fork(executor->place, fork->place);
    return CELLKEEP_OK;
}

/* A fork is watched only while it is also dispatched, or its source would spin. */
static void follow(cellkeep_executor *executor, cellkeep_executor *fork)
{
    if (!loop_watch(&executor->loop, fork->loop.fd, EPOLLIN))
        loop_again(&executor->loop);
    cellkeep_executor_dispatch(fork);
}

static void give_up_fork(cellkeep_executor *executor)
{
    struct forking *forking = executor->operation.state;
    cellkeep_executor_begin_stop(forking->fork, NULL);
    executor->failed_fork = TAKE(forking->fork);
}

/* Where Linux refuses namespaces, a sandbox makes do with a new sandbox, and a fork that nobody
 * asked to isolate with a copy of the files. False if there is no other way. */
static bool choose_other_kind(cellkeep_executor *executor)
{
    struct forking *forking = executor->operation.state;
    bool is_isolated = forking->options.is_isolated;
    if (forking->fresh ||
        (is_isolated && (!cellkeep_options_place_is(executor->options, CELLKEEP_PLACE_CLOSED) ||
                         image_fork_check(executor, &forking->options, NULL) != CELLKEEP_OK)))
        return false;
    forking->kind = is_isolated ? FROM_IMAGE : COPIES_FILES;
    return true;
}

static enum readiness await_namespaces(cellkeep_executor *executor)
{
    struct forking *forking = executor->operation.state;
    cellkeep_error **error = &executor->operation.done->error;
    struct place *place = forking->fork->place;
    follow(executor, forking->fork);
    if (place_phase(place) == PLACE_OPEN) {
        loop_watch(&executor->loop, forking->fork->loop.fd, 0);
        return expect_kernel(executor, error) == CELLKEEP_OK ? READY : FAILED;
    }
    if (place_phase(place) != PLACE_DOWN)
        return NOT_YET;
    AUTO(cellkeep_error) *cause = place_take_error(place);
    if (cause && cellkeep_error_status(cause) == CELLKEEP_UNSUPPORTED &&
        choose_other_kind(executor)) {
        give_up_fork(executor);
        loop_again(&executor->loop);
        return NOT_YET;
    }
    if (cause)
        fail_with(error, &cause);
    else
        fail(error, CELLKEEP_UNAVAILABLE, "the fork's supervisor ended as soon as it had started");
    return FAILED;
}

/* The present step is forked as it is now, which needs no history. */
static cellkeep_status choose_step(cellkeep_executor *executor)
{
    cellkeep_fork_options *options = &((struct forking *)executor->operation.state)->options;
    size_t present = cellkeep_executor_step(executor);
    options->has_step = options->has_step && options->step != present;
    if (options->has_step)
        return steps_check_held(executor, options->step, &executor->operation.done->error);
    options->step = present;
    return CELLKEEP_OK;
}

static enum readiness prepare(cellkeep_executor *executor)
{
    struct forking *forking = executor->operation.state;
    cellkeep_error **error = &executor->operation.done->error;
    if (!forking->fork) {
        enum readiness readiness =
            fork_clear_away(executor) ? preparation_advance(executor) : NOT_YET;
        if (readiness != READY)
            return readiness;
        if (choose_step(executor) != CELLKEEP_OK || begin_preparing(executor, error) != CELLKEEP_OK)
            return FAILED;
    }
    if (forking->kind == NESTED)
        return await_namespaces(executor);
    if (forking->kind == COPIES_FILES && !place_has_filled_fork(executor->place, error))
        return NOT_YET;
    return *error ? FAILED : READY;
}

static enum readiness rewind_files(cellkeep_executor *executor)
{
    struct forking *forking = executor->operation.state;
    struct workspace *workspace = executor->workspace;
    if (!forking->options.has_step || !workspace_undoes_files(workspace))
        return READY;
    if (!forking->is_rewinding)
        workspace_rewind_fork(workspace, forking->fork->workspace, forking->options.step);
    forking->is_rewinding = true;
    if (workspace_is_keeping_files(workspace))
        return NOT_YET;
    json_auto_t *rewind = workspace_take_rewind(workspace);
    const char *problem = json_text_or(rewind, "problem", NULL);
    if (problem)
        fail(&executor->operation.done->error, CELLKEEP_UNAVAILABLE,
             "the fork cannot have these as they were at step %zu: %s", forking->options.step,
             problem);
    return problem ? FAILED : READY;
}

static bool has_text(const cellkeep_options *options, cellkeep_option option)
{
    const char *text = cellkeep_options_text(options, option);
    return text && *text;
}

/* A fresh fork has a work directory of its own, and does not run the preload code again. */
static bool would_lack_preloads_files(const cellkeep_executor *executor)
{
    const char *work_dir = place_folder_for_caller(executor->place, WORK_FOLDER);
    if (!work_dir || !has_text(executor->options, CELLKEEP_OPTION_PRELOAD) ||
        cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_WORK_DIR))
        return false;
    DIR *folder = opendir(work_dir);
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) &&
           (text_equals(entry->d_name, ".") || text_equals(entry->d_name, "..")))
        continue;
    bool has_files = entry;
    if (folder)
        closedir(folder);
    return has_files;
}

static enum readiness advance_request(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct forking *forking = operation->state;
    cellkeep_event *done = operation->done;
    if (!forking->is_prepared && !now && !operation_is_cancelled(executor)) {
        enum readiness readiness = forking->is_rewinding ? READY : prepare(executor);
        if (readiness == READY)
            readiness = rewind_files(executor);
        if (readiness != READY)
            return readiness;
        forking->is_prepared = true;
        /* Copying files took no part of the time for a start. */
        preparation_restart_clock(executor);
    }
    enum readiness readiness = request_advance(executor, &forking->request, now, &done->text);
    if (readiness == FAILED && forking->options.has_step)
        request_explain_refused_step(executor, forking->options.step);
    if (readiness != READY)
        return readiness;
    done->size = strlen(done->text);
    json_auto_t *answer = json_loads(done->text, 0, NULL);
    json_t *missing = json_object_get(answer, "not_restored");
    forking->fork->not_forked = json_is_array(missing) ? json_incref(missing) : NULL;
    return cellkeep_executor_begin_start(forking->fork, &done->error) == CELLKEEP_OK ? READY
                                                                                     : FAILED;
}

static enum readiness advance_image(cellkeep_executor *executor, bool now)
{
    struct forking *forking = executor->operation.state;
    cellkeep_error **error = &executor->operation.done->error;
    if (!fork_clear_away(executor) && !now)
        return NOT_YET;
    enum readiness readiness = image_fork_save(executor, &forking->image, now);
    if (readiness != READY)
        return readiness;
    forking->options.step = cellkeep_executor_step(executor);
    return make_executor(executor, error) == CELLKEEP_OK &&
                   image_fork_begin_start(forking->fork, &forking->image, &forking->options,
                                          error) == CELLKEEP_OK
               ? READY
               : FAILED;
}

static enum readiness await_start(cellkeep_executor *executor, cellkeep_executor *fork, bool now)
{
    cellkeep_error **error = &executor->operation.done->error;
    if (now || operation_is_cancelled(executor)) {
        fail(error, CELLKEEP_CANCELLED, "the fork was cancelled");
        return FAILED;
    }
    follow(executor, fork);
    /* What it has to say of its start, its source has said already. */
    for (;;) {
        AUTO(cellkeep_event) *event = cellkeep_executor_next_event(fork);
        if (!event)
            return NOT_YET;
        if (event->error)
            fail_with(error, &event->error);
        if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE)
            return *error ? FAILED : READY;
    }
}

bool fork_clear_away(cellkeep_executor *executor)
{
    cellkeep_executor *fork = executor->failed_fork;
    if (!fork)
        return true;
    follow(executor, fork);
    if (fork->operation.type)
        return false;
    loop_watch(&executor->loop, fork->loop.fd, 0);
    cellkeep_executor_free(TAKE(executor->failed_fork));
    return true;
}

static void conclude(cellkeep_executor *executor, enum readiness readiness)
{
    struct operation *operation = &executor->operation;
    struct forking *forking = operation->state;
    cellkeep_executor *fork = forking->fork;
    operation->step = OPERATION_TIDYING;
    if (fork && readiness == READY) {
        loop_watch(&executor->loop, fork->loop.fd, 0);
        fork->blocks = forking->fresh ? 0 : executor->blocks;
        if (!forking->fresh)
            steps_copy(&fork->steps, &executor->steps, forking->options.step);
        operation->done->executor = fork;
        if (forking->kind == NESTED)
            limits_admit_kernel(fork->limits);
    } else if (fork) {
        give_up_fork(executor);
    }
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct forking *forking = operation->state;
    if (operation->step != OPERATION_TIDYING) {
        enum readiness readiness = forking->is_starting          ? READY
                                   : forking->kind == FROM_IMAGE ? advance_image(executor, now)
                                                                 : advance_request(executor, now);
        if ((forking->is_starting = readiness == READY))
            readiness = await_start(executor, forking->fork, now);
        if (readiness == READY && forking->kind == FROM_IMAGE)
            readiness = image_fork_conclude(executor, forking->fork);
        if (readiness == NOT_YET)
            return;
        conclude(executor, readiness);
    }
    /* With `now` the executor is being stopped, and that waits for the fork instead. */
    if (fork_clear_away(executor) || now)
        operation_finish(executor);
}

static void free_forking(void *state)
{
    AUTO_FREE struct forking *forking = state;
    query_clear(&forking->request);
    image_fork_clear(&forking->image);
}

static const struct operation_type fork_type = {advance, free_forking};

/* A pool's sessions must share the folders that they were given, and each needs whatever the init
 * command leaves running. */
static bool can_pool_be_nested(const cellkeep_options *options)
{
    return cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED) &&
           cellkeep_options_place_is(options, CELLKEEP_PLACE_TEMPORARY) &&
           !cellkeep_options_item(options, CELLKEEP_OPTION_ALLOW_WRITE, 0) &&
           !has_text(options, CELLKEEP_OPTION_INIT);
}

static enum fork_kind choose_kind(const cellkeep_executor *executor,
                                  const cellkeep_fork_options *options, bool fresh)
{
    bool undoes_files = workspace_undoes_files(executor->workspace);
    bool is_wanted =
        options->is_isolated || (fresh ? can_pool_be_nested(executor->options) : undoes_files);
    if (is_wanted && place_can_nest(executor->place))
        return NESTED;
    if (options->is_isolated)
        return FROM_IMAGE;
    return (fresh ? would_lack_preloads_files(executor) : undoes_files) ? COPIES_FILES
                                                                        : SHARES_PLACE;
}

cellkeep_status fork_begin(cellkeep_executor *executor, const cellkeep_fork_options *options,
                           bool fresh, cellkeep_error **error)
{
    options = options ? options : &(const cellkeep_fork_options){0};
    if (executor->started &&
        (!executor_has_checkpoints(executor) ||
         cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_CONNECTION_FILE)))
        return fail(error, CELLKEEP_UNSUPPORTED, "forking needs the bundled Python kernel");
    if (fresh && cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_RESUME))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a fresh fork would lack the files that were resumed");
    enum fork_kind kind = choose_kind(executor, options, fresh);
    TRY(kind == FROM_IMAGE ? image_fork_check(executor, options, error)
                           : place_check_forking(executor->place, fresh && kind != NESTED, error));
    if (fresh && kind == COPIES_FILES && has_text(executor->options, CELLKEEP_OPTION_INIT))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a fresh fork would run the init command over the files that it has made");
    struct forking *forking = malloc(sizeof *forking);
    if (!forking)
        return fail_memory(error);
    *forking = (struct forking){.options = *options, .fresh = fresh, .kind = kind};
    TRY(operation_open(executor, &fork_type, forking, error));
    return operation_launch(executor);
}

cellkeep_status cellkeep_executor_begin_fork_with(cellkeep_executor *executor,
                                                  const cellkeep_fork_options *options,
                                                  cellkeep_error **error)
{
    return fork_begin(executor, options, false, error);
}

cellkeep_status cellkeep_executor_begin_fork(cellkeep_executor *executor, cellkeep_error **error)
{
    return cellkeep_executor_begin_fork_with(executor, NULL, error);
}

cellkeep_executor *cellkeep_executor_fork_with(cellkeep_executor *executor,
                                               const cellkeep_fork_options *options,
                                               cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_fork_with(executor, options, error);
    AUTO(cellkeep_event) *done = operation_complete(executor, &status, error);
    return done ? cellkeep_event_take_executor(done) : NULL;
}

cellkeep_executor *cellkeep_executor_fork(cellkeep_executor *executor, cellkeep_error **error)
{
    return cellkeep_executor_fork_with(executor, NULL, error);
}
