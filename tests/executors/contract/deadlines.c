/* Timeouts and the stop ladder. */
#include "tests/harness/session.h"

static const char *timed_out(const char *state)
{
    return format("timeout 124 %s", state);
}

TEST(a_timeout_keeps_the_output_and_the_state)
{
    cellkeep_executor *executor = start(NULL);
    const char *waits[] = {SLEEP, "while True: pass"};
    for (size_t i = 0; i < COUNT(waits); i++) {
        const cellkeep_result *result = run_past_deadline(
            executor, NULL, format("x = %zu; print('step')\n" READY "%s", i, waits[i]), LONG_GRACE);
        assert_ends(result, timed_out(kept_state()));
        assert_starts(output(result), "step\n");
        assert_has(closing_line(result), "timed out");
        assert_true(cellkeep_result_duration_ms(result) >= 500);
        assert_prints(executor, "print(globals().get('x'))",
                      profile_has(KERNEL) ? format("%zu", i) : "None");
    }
}

TEST(a_flood_does_not_hold_off_the_timeout_or_spill_into_the_next_block)
{
    cellkeep_executor *executor = start(SETTINGS("grace=1"));
    const cellkeep_result *result = run_past_deadline(
        executor, NULL,
        "print('z' * 40000, flush=True)\n" READY "while True: print('z' * 5000, flush=True)", 1);
    assert_int_equal(cellkeep_result_outcome(result), CELLKEEP_OUTCOME_TIMEOUT);
    assert_true(cellkeep_result_truncated(result));
    assert_true(strlen(output(result)) < 34000);
    assert_prints(executor, "print('clean')", "clean");

    result = run_past_deadline(executor, "sh", SHELL_READY "yes", 1);
    assert_ends(result, timed_out(kept_state()));
    assert_prints(executor, "print('clean')", "clean");
}

TEST(a_block_that_will_not_stop_is_killed)
{
    const char *stubborn[] = {IGNORE_INTERRUPTS "signal.signal(15, signal.SIG_IGN)\n" READY SLEEP,
                              READY "sum(range(10 ** 13))",
                              READY "import os; os.kill(os.getpid(), 19)"};
    cellkeep_executor *executor = start(SETTINGS("grace=0.3"));
    for (size_t i = 0; i < COUNT(stubborn); i++) {
        test_context("case %zu", i);
        assert_runs(executor, "x = 'before'");
        const cellkeep_result *result =
            run_past_deadline(executor, NULL, format("x = 'during'\n%s", stubborn[i]), 0.3);
        assert_ends(result, timed_out(killed_state()));
        assert_has(closing_line(result), profile_has(KERNEL) ? killed_state() : "timed out");
        assert_prints(executor, "print(globals().get('x'))",
                      profile_has(BUNDLED) ? "before" : "None");
    }
}

TEST(a_block_that_catches_the_interrupt_and_finishes_is_still_late)
{
    const cellkeep_result *result = run_past_deadline(
        start(NULL), NULL,
        "try:\n " READY " " SLEEP "except KeyboardInterrupt:\n time.sleep(0.2); print('tidied')",
        LONG_GRACE);
    assert_ends(result, timed_out(kept_state()));
    assert_starts(output(result), "tidied\n");
}

/* A child, a deaf child, and an orphan in a session of its own, all running before it goes on. */
static const char *family(int seconds)
{
    return format("sleep %1$d & (trap '' INT TERM HUP; exec sleep %1$d) & (setsid sleep %1$d &);"
                  " sleep 0.1",
                  seconds);
}

static const char *family_from_python(int seconds)
{
    return format("import subprocess; subprocess.run(\"%s\", shell=True);\n", family(seconds));
}

TEST(a_timeout_ends_the_blocks_processes_and_spares_earlier_ones)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, family_from_python(701));
    assert_printed(run_in(executor, "sh", family(701)), "");
    WAIT_FOR(count_processes("sleep 701 ") == 6, PATIENCE, "the earlier ones did not start");

    const char *code = format("%s" READY SLEEP, family_from_python(702));
    assert_ends(run_past_deadline(executor, NULL, code, LONG_GRACE), timed_out(kept_state()));
    assert_json(find_processes("sleep 702"), "{}");
    assert_int_equal(count_processes("sleep 701 "), 6);

    code = format("%s\n" SHELL_READY "sleep 703 | cat", family(703));
    assert_ends(run_past_deadline(executor, "sh", code, LONG_GRACE), timed_out(kept_state()));
    assert_json(find_processes("sleep 703"), "{}");
    assert_int_equal(count_processes("sleep 701 "), 6);

    cellkeep_executor_stop(executor);
    assert_json(find_processes("sleep"), "{}");
}

TEST(a_process_is_not_spared_for_having_the_name_of_a_forks_supervisor)
{
    cellkeep_executor *executor = start(NULL);
    const char *code = "cp /bin/sleep cellkeep-forked; trap '' INT\n"
                       "./cellkeep-forked 702 & trap - INT; sleep 0.1\n" SHELL_READY "wait";
    assert_ends(run_past_deadline(executor, "sh", code, LONG_GRACE), timed_out(kept_state()));
    assert_json(find_processes("cellkeep-forked 702"), "{}");
}

TEST(a_kill_also_spares_the_processes_of_earlier_blocks)
{
    cellkeep_executor *executor = start(SETTINGS("grace=0.3"));
    assert_runs(executor, family_from_python(701));
    WAIT_FOR(count_processes("sleep 701 ") == 3, PATIENCE, "the earlier ones did not start");
    const char *code = format("%s" IGNORE_INTERRUPTS READY SLEEP, family_from_python(702));
    assert_ends(run_past_deadline(executor, NULL, code, 0.3), timed_out(killed_state()));
    assert_json(find_processes("sleep 702"), "{}");
    assert_int_equal(count_processes("sleep 701 "), 3);
}

TEST(a_blocks_own_timeout_overrides_the_executors)
{
    cellkeep_executor *executor = start(SETTINGS("timeout=0.2"));
    cellkeep_block *block = new_block("sh", "sleep 0.5; echo done");
    assert_ends(execute(executor, block), timed_out(kept_state()));
    assert_succeeds(cellkeep_block_set_timeout, block, 0);
    assert_printed(execute(executor, block), "done");
}

TEST_ON(KERNEL, a_restart_counts_towards_neither_timeout_nor_duration)
{
    cellkeep_executor *executor = start(SETTINGS(
        "checkpoints=off", "timeout=2",
        "preload=import os, time\nif os.path.exists('slow'): time.sleep(2.2)\nloaded = 'yes'"));
    write_file("work/slow", "");
    assert_ends(run(executor, CRASH), "died 139 lost");
    const cellkeep_result *result = run(executor, "print(loaded)");
    assert_printed(result, "yes");
    assert_true(cellkeep_result_duration_ms(result) < 2000);
}
