/* Forking a session: the kernel is asked for a copy of itself, and a new executor takes it up. */
#include "executors/core/operations/shared.h"
#include "executors/runners/kernel/query.h"

#include "executors/core/server_tools.h"
#include "executors/model/fork_options.h"
#include "support/handles.h"
#include "support/text.h"

#include <dirent.h>
#include <string.h>
#include <sys/epoll.h>

struct forking {
    cellkeep_fork_options options;
    bool fresh;
    bool copies_files;
    struct query request;
    /* The DONE takes it over, or else `failed_fork` does. */
    cellkeep_executor *fork;
};

/* The source must be up, or the fork would be made ready for a place that is about to change. */
static cellkeep_status prepare(cellkeep_executor *executor, cellkeep_executor *fork,
                               cellkeep_error **error)
{
    struct forking *forking = executor->operation.state;
    TRY(cellkeep_options_set_text(fork->options, CELLKEEP_OPTION_RESUME, NULL, error));
    server_tools_inherit(fork->server_tools, executor->server_tools);
    fork->has_been_used = true;
    fork->has_been_in_image = executor->has_been_in_image;
    forking->request.type = "cellkeep_fork_request";
    json_t *order = forking->request.content = json_pack("{sb}", "fresh", forking->fresh);
    if (!order || !loop_watch(&executor->loop, fork->loop.fd, EPOLLIN))
        return fail_memory(error);
    const cellkeep_fork_options *options = &forking->options;
    if ((options->has_step &&
         json_object_set_new(order, "step", json_integer((json_int_t)options->step)) < 0) ||
        (options->has_seed &&
         json_object_set_new(order, "seed", json_integer((json_int_t)options->seed)) < 0))
        return fail_memory(error);
    TRY(place_expect_fork(fork->place, executor->place, forking->fresh, order, error));
    TRY(fork->runner->ops->state->expect_fork(fork->runner, executor->runner, error));
    return place_describe_forks_kernel(fork->place, order) ? CELLKEEP_OK : fail_memory(error);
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

static enum readiness advance_request(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct forking *forking = operation->state;
    cellkeep_event *done = operation->done;
    if (!forking->fork && !now && !operation_is_cancelled(executor)) {
        enum readiness readiness = preparation_advance(executor);
        if (readiness != READY)
            return readiness;
        if (choose_step(executor) != CELLKEEP_OK)
            return FAILED;
        forking->fork = cellkeep_executor_new(executor->options, &done->error);
        if (!forking->fork || prepare(executor, forking->fork, &done->error) != CELLKEEP_OK)
            return FAILED;
        if (forking->copies_files)
            place_fill_fork(executor->place, forking->fork->place);
    }
    if (forking->copies_files && operation->step == OPERATION_WAITING && !now &&
        !operation_is_cancelled(executor)) {
        if (!place_has_filled_fork(executor->place, &done->error))
            return NOT_YET;
        if (done->error)
            return FAILED;
        /* The copy took no part of the time for a start. */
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

static enum readiness advance_start(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct forking *forking = operation->state;
    if (now || operation_is_cancelled(executor)) {
        fail(&operation->done->error, CELLKEEP_CANCELLED, "the fork was cancelled");
        return FAILED;
    }
    cellkeep_executor_dispatch(forking->fork);
    AUTO(cellkeep_event) *started = cellkeep_executor_next_event(forking->fork);
    if (started && started->error)
        fail_with(&operation->done->error, &started->error);
    return !started ? NOT_YET : operation->done->error ? FAILED : READY;
}

bool fork_clear_away(cellkeep_executor *executor)
{
    cellkeep_executor *fork = executor->failed_fork;
    if (!fork)
        return true;
    cellkeep_executor_dispatch(fork);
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
    } else if (fork) {
        cellkeep_executor_begin_stop(fork, NULL);
        executor->failed_fork = fork;
    }
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct forking *forking = operation->state;
    if (operation->step != OPERATION_TIDYING) {
        bool is_answered = forking->fork && operation->step == OPERATION_CLOSING;
        enum readiness readiness = is_answered ? READY : advance_request(executor, now);
        if (readiness == READY)
            readiness = advance_start(executor, now);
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
}

static const struct operation_type fork_type = {advance, free_forking};

cellkeep_status fork_begin(cellkeep_executor *executor, const cellkeep_fork_options *options,
                           bool fresh, cellkeep_error **error)
{
    options = options ? options : &(const cellkeep_fork_options){0};
    if (options->is_isolated)
        return fail(error, CELLKEEP_UNSUPPORTED, "this place cannot isolate a fork");
    if (executor->started &&
        (!executor_has_checkpoints(executor) ||
         cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_CONNECTION_FILE)))
        return fail(error, CELLKEEP_UNSUPPORTED, "forking needs the bundled Python kernel");
    if (fresh && cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_RESUME))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a fresh fork would lack the files that were resumed");
    TRY(place_check_forking(executor->place, fresh, error));
    bool copies_files =
        fresh ? would_lack_preloads_files(executor) : workspace_undoes_files(executor->workspace);
    if (fresh && copies_files && has_text(executor->options, CELLKEEP_OPTION_INIT))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a fresh fork would run the init command over the files that it has made");
    struct forking *forking = malloc(sizeof *forking);
    if (!forking)
        return fail_memory(error);
    *forking = (struct forking){.options = *options, .fresh = fresh, .copies_files = copies_files};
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
