#include "executors/core/operations/shared.h"
#include "executors/core/server_tools.h"
#include "executors/saving/autosave.h"
#include "support/handles.h"

bool stop_take_down(cellkeep_executor *executor)
{
    autosave_free(TAKE(executor->autosave));
    executor->autosave_has_all_files = false;
    executor->has_been_used = executor->has_been_in_image = false;
    struct runner *runner = executor->runner;
    executor->started = executor->replacing = false;
    bool servers_are_down = server_tools_stop(executor->server_tools);
    if (runner->phase != RUNNER_DOWN)
        runner->ops->stop(runner);
    if (runner->phase != RUNNER_DOWN)
        return false;
    if (executor->output_dir.is_temporary)
        output_dir_close(&executor->output_dir);
    place_close(executor->place);
    cellkeep_error_free(TAKE(runner->error));
    ending_clear(&runner->before);
    earlier_output_clear(&runner->earlier);
    undo_forget_news(&executor->undo_news);
    file_history_clear(&executor->file_history);
    steps_clear(&executor->steps);
    return fork_clear_away(executor) && place_phase(executor->place) == PLACE_CLOSED &&
           servers_are_down;
}

static void advance(cellkeep_executor *executor, bool now)
{
    if (!now && !stop_take_down(executor))
        return;
    if (!now)
        pool_leave(executor);
    operation_finish(executor);
}

static const struct operation_type stop_type = {advance, .works_unstarted = true,
                                                .takes_over = true};

cellkeep_status cellkeep_executor_begin_stop(cellkeep_executor *executor, cellkeep_error **error)
{
    TRY(operation_open(executor, &stop_type, NULL, error));
    return operation_launch(executor);
}

void cellkeep_executor_stop(cellkeep_executor *executor)
{
    operation_await(executor, cellkeep_executor_begin_stop(executor, NULL), NULL);
}
