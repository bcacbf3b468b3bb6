/* A remote place whose link is idle, or is cut without a word. */
#include "tests/harness/session.h"
#include "tests/harness/unshared_place.h"

#define SHORT_PATIENCE "link-timeout=2"
#define SLEEPER "import os; os.system('sleep 701 &')\n"

static void await_far_ends_exit(void)
{
    WAIT_FOR(!count_processes("sleep 701"), PATIENCE, "the far end is still there");
}

TEST(a_session_outlasts_a_caller_that_does_not_dispatch)
{
    cellkeep_executor *executor = start(SETTINGS(SHORT_PATIENCE));
    assert_runs(executor, SLEEPER);
    sleep(3);
    assert_prints(executor, "print('on')", "on");
    assert_int_equal(count_processes("sleep 701"), 1);
}

TEST(after_a_cut_both_ends_give_up_and_the_next_block_gets_a_new_place)
{
    cellkeep_executor *executor = start(SETTINGS(SHORT_PATIENCE, "timeout=0"));
    assert_runs(executor, SLEEPER);
    begin_until_ready(executor, NULL, READY SLEEP);
    unshared_cut_links();
    const cellkeep_result *result = await_result(executor);
    assert_ends(result, profile_has(KERNEL) ? "died 137 lost" : "died 137 none");
    await_far_ends_exit();
    assert_prints(executor, "print('again')", "again");
}

TEST(a_cut_does_not_hold_a_cancel_until_the_link_times_out)
{
    cellkeep_executor *executor = start(SETTINGS("link-timeout=8", "grace=0.1", "timeout=0"));
    assert_runs(executor, SLEEPER);
    begin_until_ready(executor, NULL, READY SLEEP);
    unshared_cut_links();
    cellkeep_executor_cancel(executor);
    assert_ends(await_result(executor),
                profile_has(KERNEL) ? "cancelled 125 lost" : "cancelled 125 none");
    assert_int_equal(count_processes("sleep 701"), 1);
    assert_prints(executor, "print('again')", "again");
    await_far_ends_exit();
}

TEST_ON(BUNDLED, a_forks_flood_arrives_while_its_source_does_not_dispatch)
{
    cellkeep_executor *source = start(SETTINGS("max-output=0"));
    cellkeep_executor *copy = keep_executor(cellkeep_executor_fork(source, NULL));
    assert_non_null(copy);
    assert_int_equal(strlen(output(run_in(copy, "sh", "yes | head -c 5000000"))), 5000000);
    assert_prints(copy, format("len('%s')", repeat("x", 3000000)), "3000000");
}

TEST_ON(BUNDLED, a_fork_is_lost_with_the_link_and_says_so)
{
    cellkeep_executor *source = start(SETTINGS(SHORT_PATIENCE, "timeout=0"));
    cellkeep_executor *copy = keep_executor(cellkeep_executor_fork(source, NULL));
    assert_non_null(copy);
    begin_until_ready(copy, NULL, READY SLEEP);
    unshared_cut_links();
    assert_ends(await_result(copy), "died 137 lost");
    cellkeep_error **error = new_error();
    assert_null(cellkeep_executor_run(copy, "1", error));
    assert_error(*error, CELLKEEP_UNAVAILABLE, "has ended");
    assert_ends(run(source, "1"), "ok 0 lost");
}
