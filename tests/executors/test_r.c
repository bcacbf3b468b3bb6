/* A kernel for another language keeps the same contract. */
#include "tests/harness/session.h"

#define R_READY "invisible(file.create('ready'))\n"

TEST(blocks_run_in_r)
{
    cellkeep_executor *executor = start(NULL);
    assert_text(cellkeep_executor_language(executor), "r");
    assert_prints(executor, "x <- c(1, 2, 6)", "");
    assert_printed(run_in(executor, "R", "mean(x)"), "[1] 3");
    const cellkeep_result *result = run(executor, "cat('before\\n'); stop('nope')");
    assert_ends(result, "error 1 kept");
    assert_starts(output(result), "before\n");
    assert_has(cellkeep_result_error_value(result), "nope");
    assert_ends(run_in(executor, "python", "1"), "unsupported 1 kept");
    assert_printed(run_in(executor, "sh", "echo beside"), "beside");
    assert_prints(executor, "cat(nchar(readline('name? ')))", "0");
    const char *plot = cellkeep_result_file(run(executor, "plot(x)"), 0);
    assert_true(plot && text_starts(read_file(plot), "\x89PNG"));
}

TEST(timeouts_deaths_and_quitting_tell_the_truth_about_the_state)
{
    cellkeep_executor *executor = start(NULL);
    assert_ends(run_past_deadline(executor, NULL, "x <- 1\n" R_READY "Sys.sleep(600)", LONG_GRACE),
                "timeout 124 kept");
    assert_prints(executor, "cat(exists('x'))", "TRUE");
    assert_ends(run(executor, "tools::pskill(Sys.getpid(), 9)"), "died 137 lost");
    assert_prints(executor, "cat(exists('x')); x <- 1", "FALSE");
    assert_ends(run(executor, "quit()"), "ok 0 lost");
    assert_prints(executor, "cat(exists('x'))", "FALSE");
}

TEST(start_up_files_are_read_and_a_broken_one_does_not_stop_the_start)
{
    write_file("work/.Rprofile", "from_profile <- 1\n");
    cellkeep_executor *executor = start(NULL);
    const char *look = "cat(exists('from_profile'), basename(getwd()))";
    assert_prints(executor, look, "TRUE work");
    write_file("work/.RData", "not R's data");
    assert_succeeds(cellkeep_executor_restart, executor);
    assert_prints(executor, look, "FALSE work");
    assert_int_equal(unlink(in_scratch("work/.RData")), 0);
    assert_succeeds(cellkeep_executor_restart, executor);
    assert_prints(executor, look, "TRUE work");

    write_file("it's \"é\"/.Rprofile", "stop('broken')\n");
    executor = start(SETTINGS(format("work-dir=%s", in_scratch("it's \"é\""))));
    assert_prints(executor, "cat(file.exists('.Rprofile'))", "TRUE");
}
