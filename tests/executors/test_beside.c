/* A second executor in an open place. */
#include "tests/harness/session.h"

static cellkeep_executor *start_beside(cellkeep_executor *source, const char *kernel)
{
    cellkeep_error **error = new_error();
    cellkeep_executor *executor = cellkeep_executor_new_beside(source, kernel, error);
    REQUIRE(executor, "%s", cellkeep_error_message(*error));
    assert_succeeds(cellkeep_executor_start, keep_executor(executor));
    return executor;
}

TEST(a_shell_works_beside_a_running_block_and_outlives_its_cancel)
{
    cellkeep_executor *source = start(NULL);
    begin_until_ready(source, NULL, "open('a', 'w').write('made')\n" READY SLEEP);
    cellkeep_executor *shell = start_beside(source, "");
    assert_printed(run_in(shell, "sh", "sleep 600 & echo $! > pid; cat a"), "made");
    assert_succeeds(cellkeep_executor_put_file, shell, write_file("given", "put"), "b");
    cellkeep_executor_cancel(source);
    assert_ends(await_result(source), "cancelled 125 kept");
    assert_printed(run_in(shell, "sh", "kill -0 $(cat pid) && cat b"), "put");
}

TEST(a_kernel_beside_has_the_files_and_none_of_the_variables)
{
    cellkeep_executor *source = start(NULL);
    assert_runs(source, "x = open('a', 'w').write('made')");
    cellkeep_executor *other = start_beside(source, NULL);
    assert_prints(other, "print('x' in dir(), open('a').read())", "False made");
    cellkeep_executor_stop(source);
    assert_prints(other, "print(open('a').read())", "made");
}

TEST(nothing_runs_beside_an_executor_that_has_not_started)
{
    cellkeep_error **error = new_error();
    assert_null(cellkeep_executor_new_beside(create(NULL), "", error));
    assert_error(*error, CELLKEEP_NOT_STARTED, "start it");
}
