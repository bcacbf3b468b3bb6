/* Forking a session: the kernel is asked for a copy of itself, and a new executor takes it up. */
#include "executors/core/executor.h"

#include "executors/places/forked/forked.h"
#include "executors/runners/kernel/kernel.h"
#include "support/handles.h"

#include <string.h>
#include <sys/epoll.h>

cellkeep_status fork_begin(cellkeep_executor *executor, bool fresh, cellkeep_error **error)
{
    if (executor->started &&
        (!executor_has_checkpoints(executor) ||
         cellkeep_options_is_set(executor->options, CELLKEEP_OPTION_CONNECTION_FILE)))
        return fail(error, CELLKEEP_UNSUPPORTED, "forking needs the bundled Python kernel");
    if (executor->place.publishes)
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a session in a container can be forked only with --transport ipc");
    TRY(executor_begin(executor, OPERATION_FORK, error));
    executor->operation.fresh = fresh;
    return executor_launch(executor);
}

cellkeep_status cellkeep_executor_begin_fork(cellkeep_executor *executor, cellkeep_error **error)
{
    return fork_begin(executor, false, error);
}

/* The source must be up, or the fork would be made ready for a place that is about to change. */
static cellkeep_status prepare(cellkeep_executor *executor, cellkeep_error **error)
{
    struct operation *operation = &executor->operation;
    cellkeep_executor *fork = operation->fork = cellkeep_executor_new(executor->options, error);
    AUTO_FREE char *socket = NULL;
    if (!fork)
        return CELLKEEP_UNAVAILABLE;
    TRY(guest_place_prepare(&fork->place, &executor->place, operation->fresh, &socket, error));
    const char *connection_file = kernel_expect_fork(fork->runner, executor->runner, error);
    if (!connection_file)
        return CELLKEEP_UNAVAILABLE;
    operation->query.type = "cellkeep_fork_request";
    operation->query.content = json_pack(
        "{ss ss so ss? sb}", "connection_file", connection_file, "supervisor_socket", socket,
        "supervisor_program", json_sprintf("/proc/%d/exe", executor->place.link.pid), "work_dir",
        operation->fresh ? fork->place.inner_work_dir : NULL, "fresh", operation->fresh);
    if (!operation->query.content || !loop_watch(&executor->loop, fork->loop.fd, EPOLLIN))
        return fail_memory(error);
    return CELLKEEP_OK;
}

static enum readiness advance_request(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    cellkeep_event *done = operation->done;
    if (!operation->fork && !now && !executor_is_cancelled(executor)) {
        enum readiness readiness = lifecycle_prepare(executor);
        if (readiness != READY)
            return readiness;
        if (prepare(executor, &done->error) != CELLKEEP_OK)
            return FAILED;
    }
    enum readiness readiness = query_kernel(executor, now, &done->text);
    if (readiness != READY)
        return readiness;
    done->size = strlen(done->text);
    return cellkeep_executor_begin_start(operation->fork, &done->error) == CELLKEEP_OK ? READY
                                                                                       : FAILED;
}

static enum readiness advance_start(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    if (now || executor_is_cancelled(executor)) {
        fail(&operation->done->error, CELLKEEP_CANCELLED, "the fork was cancelled");
        return FAILED;
    }
    cellkeep_executor_dispatch(operation->fork);
    AUTO(cellkeep_event) *started = cellkeep_executor_next_event(operation->fork);
    if (started && started->error)
        fail_with(&operation->done->error, &started->error);
    return !started ? NOT_YET : operation->done->error ? FAILED : READY;
}

void fork_advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    enum readiness readiness = operation->fork && operation->step == OPERATION_CLOSING
                                   ? READY
                                   : advance_request(executor, now);
    if (readiness == READY)
        readiness = advance_start(executor, now);
    if (readiness == NOT_YET)
        return;
    if (operation->fork)
        loop_watch(&executor->loop, operation->fork->loop.fd, 0);
    if (readiness == READY && operation->fork) {
        operation->fork->blocks = operation->fresh ? 0 : executor->blocks;
        operation->done->executor = operation->fork;
    } else {
        cellkeep_executor_free(operation->fork);
    }
    executor_finish(executor);
}
