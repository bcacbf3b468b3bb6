/* What the bundled kernel adds, through the public API. */
#include "tests/harness/session.h"

#include <signal.h>

/* There can be no checkpoint until it is closed. */
#define BLOCKER "import mmap; blocker = mmap.mmap(-1, 17 << 20)\n"
#define BLOCKED "shared memory"

static cellkeep_executor *fork_of(cellkeep_executor *executor)
{
    cellkeep_error **error = new_error();
    cellkeep_executor *copy = keep_executor(cellkeep_executor_fork(executor, error));
    REQUIRE(copy, "%s", cellkeep_error_message(*error));
    return copy;
}

static const char *labels(cellkeep_executor *executor)
{
    struct buffer *text = new_buffer();
    json_t *list =
        json_object_get(query(executor, CELLKEEP_QUERY_CHECKPOINTS, NULL), "checkpoints");
    for (size_t i = 0; i < json_array_size(list); i++)
        buffer_printf(text, "%s ", json_text_or(json_array_get(list, i), "label", "?"));
    return buffer_text(text);
}

TEST(a_crash_restores_what_no_pickle_can_any_number_of_times)
{
    cellkeep_executor *executor = start(NULL);
    assert_ends(run(executor, "first = 1\n" CRASH), "died 139 restored");
    assert_runs(executor, "import random; random.seed(1); rows = []; g = (i for i in range(99))");
    for (int i = 0; i < 8; i++) {
        assert_ends(run(executor, "rows.append('no'); next(g); random.random()\n" CRASH),
                    "died 139 restored");
        assert_prints(executor, "rows.append(next(g)); print(len(rows), rows[-1])",
                      format("%d %d", i + 1, i));
    }
    assert_prints(executor, "print(random.random() == random.Random(1).random(), 'first' in dir())",
                  "True False");
}

TEST(the_checkpoint_is_of_the_previous_block_however_that_ended)
{
    cellkeep_executor *executor = start(NULL);
    assert_ends(run(executor, "x = 'failed'; 1 / 0"), "error 1 kept");
    assert_ends(run(executor, CRASH), "died 139 restored");
    assert_prints(executor, "print(x)", "failed");

    assert_ends(run_past_deadline(executor, NULL, "x = 'late'\n" READY SLEEP, LONG_GRACE),
                "timeout 124 kept");
    assert_ends(run(executor, CRASH), "died 139 restored");
    assert_prints(executor, "print(x)", "late");

    assert_ends(run_past_deadline(executor, "sh", SHELL_READY "sleep 600", LONG_GRACE),
                "timeout 124 kept");
    assert_ends(run(executor, CRASH), "died 139 restored");
    assert_prints(executor, "print(x)", "late");
}

TEST(a_restore_names_what_did_not_come_back)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "log = open('log.txt', 'w')");
    const cellkeep_result *result = run(executor, "log.write('x'); log.flush()\n" CRASH);
    assert_ends(result, "died 139 restored");
    assert_has(closing_line(result), "log.txt");
    assert_text(cellkeep_result_error_name(run(executor, "log.write('x'); log.flush()")),
                "OSError");
}

TEST(an_older_checkpoint_is_never_passed_off_as_current)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "x = 1");
    assert_runs(executor, "x = 2\n" BLOCKER);
    const cellkeep_result *result = run(executor, CRASH);
    assert_ends(result, "died 139 lost");
    assert_has(closing_line(result), BLOCKED);
    assert_prints(executor, "print('x' in dir())", "False");
}

TEST(without_checkpoints_or_over_their_budget_a_crash_loses_the_state)
{
    const char *settings[] = {"checkpoints=off", "checkpoint-memory=1m"};
    for (size_t i = 0; i < COUNT(settings); i++) {
        cellkeep_executor *executor = start(SETTINGS(settings[i], "preload=y = 2"));
        assert_runs(executor, "x = 1");
        assert_ends(run(executor, CRASH), "died 139 lost");
        assert_starts(output(run(executor, "print('x' in dir(), y)")), "False 2\n");
    }
}

TEST_ON(HOST, a_kernel_that_dies_between_blocks_with_no_checkpoint_is_preloaded_again)
{
    cellkeep_executor *executor = start(
        SETTINGS("checkpoints=off", "preload=import os; rows = [1]; open('loaded', 'w').close()"));
    assert_runs(executor, "rows.append(2)");
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "two");
    for (int rolls_back = 0; rolls_back < 2; rolls_back++) {
        pid_t worker = (pid_t)strtol(output(run(executor, "os.getpid()")), NULL, 10);
        assert_int_equal(unlink(in_scratch("work/loaded")) | kill(worker, SIGKILL), 0);
        WAIT_FOR((cellkeep_executor_dispatch(executor), exists("work/loaded")), PATIENCE,
                 "the preload code did not run");
        if (rolls_back)
            query(executor, CELLKEEP_QUERY_ROLLBACK, "two");
        const cellkeep_result *result = run(executor, "rows");
        assert_ends(result, rolls_back ? "ok 0 kept" : "ok 0 lost");
        assert_starts(output(result),
                      rolls_back ? "[1, 2]\n" : "[1]\n[cellkeep: Before this block");
        assert_prints(executor, "rows.append(0); rows[-1]", "0");
        assert_prints(executor, "rows[-1]", "0");
    }
}

TEST(atomic_undoes_any_block_that_does_not_end_ok)
{
    cellkeep_executor *executor = start(SETTINGS("atomic"));
    assert_runs(executor, "rows = [1]");
    const cellkeep_result *result = run(executor, "rows.append(2); print('half'); 1 / 0");
    assert_ends(result, "error 1 restored");
    assert_starts(output(result), "half\n");
    assert_text(cellkeep_result_error_name(result), "ZeroDivisionError");
    assert_ends(run(executor, "rows.append(3); exit(3)"), "error 3 restored");
    assert_ends(run_past_deadline(executor, NULL, "rows.append(4)\n" READY SLEEP, LONG_GRACE),
                "timeout 124 restored");
    begin_until_ready(executor, NULL, "rows.append(5)\n" READY SLEEP);
    cellkeep_executor_cancel(executor);
    assert_ends(await_result(executor), "cancelled 125 restored");
    const char *late = "rows.append(6)\ntry:\n " READY " " SLEEP "except KeyboardInterrupt: pass";
    assert_ends(run_past_deadline(executor, NULL, late, LONG_GRACE), "timeout 124 restored");
    assert_ends(run_in(executor, "sh", "exit 1"), "error 1 kept");
    assert_prints(executor, "rows", "[1]");

    cellkeep_block *block = new_block(NULL, "rows.append(7); 1 / 0");
    cellkeep_block_set_atomic(block, false);
    assert_ends(execute(executor, block), "error 1 kept");
    assert_prints(executor, "rows", "[1, 7]");
}

TEST(an_atomic_block_says_when_it_was_not_undone)
{
    cellkeep_executor *executor = start(NULL);
    cellkeep_block *block = new_block(NULL, "x += 1; 1 / 0");
    cellkeep_block_set_atomic(block, true);
    assert_runs(executor, "x = 1\n" BLOCKER);
    const cellkeep_result *result = execute(executor, block);
    assert_ends(result, "error 1 kept");
    assert_has(closing_line(result), "not undone");
    assert_has(closing_line(result), BLOCKED);

    assert_starts(output(run(executor, "blocker.close(); x")), "2\n");
    assert_ends(execute(executor, block), "error 1 restored");
    assert_prints(executor, "x", "2");
}

TEST(the_end_of_protection_and_its_return_are_each_told_once)
{
    cellkeep_executor *executor = start(NULL);
    assert_null(cellkeep_result_unprotected(run(executor, "x = 1")));
    const cellkeep_result *result = run(executor, BLOCKER);
    assert_has(closing_line(result), "there is no checkpoint");
    assert_has(closing_line(result), "Close it");
    assert_has(cellkeep_result_unprotected(result), BLOCKED);
    assert_has(json_text_or(describe(executor), "unprotected", ""), BLOCKED);
    const cellkeep_result *later[] = {run(executor, "x"), run_in(executor, "sh", "echo 1")};
    for (size_t i = 0; i < COUNT(later); i++) {
        assert_printed(later[i], "1");
        assert_has(cellkeep_result_unprotected(later[i]), BLOCKED);
    }
    result = run(executor, "blocker.close()");
    assert_has(closing_line(result), "taken again");
    assert_null(cellkeep_result_unprotected(result));
    assert_prints(executor, "x", "1");
}

TEST(a_gap_that_the_preload_code_makes_is_told_by_the_first_block)
{
    cellkeep_executor *executor = start(SETTINGS("preload=" BLOCKER));
    assert_has(json_text_or(describe(executor), "unprotected", ""), BLOCKED);
    assert_has(closing_line(run(executor, "1")), "there is no checkpoint");
}

TEST(with_checkpoints_off_only_the_field_says_so)
{
    const cellkeep_result *result = run(start(SETTINGS("checkpoints=off")), "1");
    assert_printed(result, "1");
    assert_text(cellkeep_result_unprotected(result), "checkpoints are off");
}

TEST(strict_atomic_refuses_a_block_that_could_not_be_undone)
{
    cellkeep_executor *executor = start(SETTINGS("strict-atomic"));
    assert_runs(executor, "x = 1");
    assert_ends(run(executor, "x = 2; 1 / 0"), "error 1 restored");
    assert_runs(executor, BLOCKER);
    const cellkeep_result *result = run(executor, "x = 3; " READY);
    assert_ends(result, "error 1 kept");
    assert_text(cellkeep_result_error_name(result), "Unprotected");
    assert_has(closing_line(result), "was not run");
    assert_json(json_object_get(fields(result), "effect"), "'not-run'");
    assert_false(exists("work/ready"));

    cellkeep_block *remedy = new_block(NULL, "blocker.close()");
    cellkeep_block_set_atomic(remedy, false);
    assert_ends(execute(executor, remedy), "ok 0 kept");
    assert_prints(executor, "x", "1");
}

TEST(a_slow_checkpoint_is_not_counted_against_a_block)
{
    /* Each attempt waits for two seconds on a thread that blocks the signal to stop. */
    cellkeep_executor *executor = start(SETTINGS("grace=0"));
    assert_runs(executor,
                "import ctypes, threading; libc = ctypes.CDLL(None); deaf = threading.Event()\n"
                "def wait():\n"
                "    libc.syscall(14, 0, ctypes.byref(ctypes.c_long(-1)), None, 8)\n"
                "    deaf.set(); libc.pause()\n"
                "threading.Thread(target=wait).start(); deaf.wait();");
    cellkeep_block *block = new_block(NULL, "6 * 7");
    assert_succeeds(cellkeep_block_set_timeout, block, 1.5);
    assert_printed(execute(executor, block), "42");
}

TEST_ON(DOCKER, a_checkpoint_gives_way_to_a_block_that_fits_without_it)
{
    const char *const pairs[][2] = {
        {"import numpy as np; a = np.ones(180 << 17)", "a = a * 2; a = a * 2"},
        {"s = [str(n) for n in range(3_000_000)]", "n = len([x + 'a' for x in s])"},
    };
    for (size_t i = 0; i < COUNT(pairs); i++) {
        cellkeep_executor *executor = start(SETTINGS("memory=512m"));
        assert_null(cellkeep_result_unprotected(run(executor, pairs[i][0])));
        assert_ends(run(executor, pairs[i][1]), "ok 0 kept");
        for (int again = 0; again < 2; again++) {
            const cellkeep_result *result =
                run(executor, "hog = [b'x' * 10**7 for _ in range(99)]");
            assert_ends(result, "died 137 restored");
            assert_lacks(closing_line(result), "checkpoint");
        }
        cellkeep_executor_stop(executor);
    }
}

TEST_ON(DOCKER, a_checkpoints_part_in_a_kill_is_told_and_a_retry_runs)
{
    /* It holds too little to be given up at first, and just too much for the block. */
    cellkeep_executor *executor = start(SETTINGS("memory=512m"));
    assert_runs(executor, "old = b'x' * (60 << 20)");
    const char *code = "del old; used = int(open('/proc/self/statm').read().split()[1]) << 12\n"
                       "size = len(b'x' * ((494 << 20) - used))";
    const cellkeep_result *result = run(executor, code);
    assert_ends(result, "died 137 restored");
    assert_has(closing_line(result), "The checkpoint held 6");
    assert_ends(run(executor, code), "ok 0 kept");
}

TEST(named_checkpoints_can_be_rolled_back_to_again_and_again)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "rows = ['a']");
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "a");
    assert_runs(executor, "rows.append('b')");
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "bé\"");
    assert_text(labels(executor), "a bé\" ");
    for (int i = 0; i < 2; i++) {
        query(executor, CELLKEEP_QUERY_ROLLBACK, "a");
        assert_prints(executor, "rows.append(1); rows", "['a', 1]");
        query(executor, CELLKEEP_QUERY_ROLLBACK, "bé\"");
        assert_ends(run(executor, CRASH), "died 139 restored");
        assert_prints(executor, "rows", "['a', 'b']");
    }
    query(executor, CELLKEEP_QUERY_DROP_CHECKPOINT, "bé\"");
    assert_error(failed_query(executor, CELLKEEP_QUERY_ROLLBACK, "bé\""), CELLKEEP_INVALID, "bé");
    assert_error(failed_query(executor, CELLKEEP_QUERY_CHECKPOINT, ""), CELLKEEP_INVALID, "label");

    assert_ends(run(executor, BLOCKER), "ok 0 kept");
    assert_error(failed_query(executor, CELLKEEP_QUERY_CHECKPOINT, "c"), CELLKEEP_UNAVAILABLE,
                 BLOCKED);
    const cellkeep_result *result = run(executor, CRASH);
    assert_ends(result, "died 139 lost");
    assert_has(closing_line(result), "roll back to 'a'.");
    query(executor, CELLKEEP_QUERY_ROLLBACK, "a");
    assert_prints(executor, "rows", "['a']");

    assert_succeeds(cellkeep_executor_restart, executor);
    assert_text(labels(executor), "");
}

TEST(named_checkpoints_survive_timeouts)
{
    cellkeep_executor *executor = start(SETTINGS("grace=1"));
    assert_runs(executor, "x = 1");
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "a");
    run_past_deadline(executor, NULL, "x = 2\n" READY SLEEP, 1);
    run_past_deadline(executor, NULL, IGNORE_INTERRUPTS READY SLEEP, 1);
    query(executor, CELLKEEP_QUERY_ROLLBACK, "a");
    assert_prints(executor, "x", "1");
}

TEST(parked_processes_are_limited_and_end_with_their_checkpoint_or_session)
{
    cellkeep_executor *executor = start(SETTINGS("history-memory=0"));
    assert_runs(executor, "pass");
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "0");
    size_t usual = count_processes("");
    for (int i = 0; i < 10; i++) {
        run(executor, i % 2 ? CRASH : "pass");
        query(executor, CELLKEEP_QUERY_CHECKPOINT, "0");
    }
    for (int i = 1; i < 16; i++)
        query(executor, CELLKEEP_QUERY_CHECKPOINT, format("%d", i));
    assert_error(failed_query(executor, CELLKEEP_QUERY_CHECKPOINT, "more"), CELLKEEP_INVALID, "16");
    assert_true(count_processes("") > usual + 8);
    for (int i = 8; i < 16; i++)
        query(executor, CELLKEEP_QUERY_DROP_CHECKPOINT, format("%d", i));
    WAIT_FOR(count_processes("") <= usual + 7, PATIENCE, "processes pile up");
    assert_succeeds(cellkeep_executor_restart, executor);
    WAIT_FOR(count_processes("") < usual, PATIENCE, "checkpoints outlive a restart");
}

TEST(variables_are_listed_for_a_model)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "import pandas as pd; _hidden = 1; rows = [1, 2, 3]\n"
                          "df = pd.DataFrame({f'column_{i}': [1.5, 2] for i in range(40)})");
    const char *listing = keep(json_to_text(query(executor, CELLKEEP_QUERY_VARIABLES, NULL)), free);
    assert_has(listing, "\"name\":\"rows\",\"type\":\"list\"");
    assert_has(listing, "\"length\":3");
    assert_has(listing, "\"shape\":[2,40]");
    assert_has(listing, "{\"name\":\"column_39\",\"dtype\":\"float64\"}");
    assert_lacks(listing, "_hidden");
    assert_has(output(run(executor, "df")), "column_20");

    assert_runs(executor, "globals().update({f'v{i}': 'x' * 9999 for i in range(5000)})");
    json_t *answer = query(executor, CELLKEEP_QUERY_VARIABLES, NULL);
    assert_true(strlen(keep(json_to_text(answer), free)) < 100 * KIB);
    assert_true(json_integer_value(json_object_get(answer, "omitted")) > 4000);
}

TEST(a_fork_has_its_own_memory_and_the_same_files)
{
    cellkeep_executor *source = start(NULL);
    assert_runs(source, "rows = [0]");
    cellkeep_executor *copy = fork_of(source);
    assert_prints(source, "rows.append('source'); rows", "[0, 'source']");
    assert_prints(copy, "rows.append('copy'); rows", "[0, 'copy']");
    assert_text(cellkeep_result_changed_file(run(copy, READY), 0), "ready");
    assert_printed(run_in(source, "sh", "ls"), "ready");
    assert_printed(run_in(copy, "sh", "python -c 'import IPython' && ls"), "ready");

    assert_ends(run(copy, "rows.clear()\n" CRASH), "died 139 restored");
    assert_prints(fork_of(copy), "rows", "[0, 'copy']");
    assert_succeeds(cellkeep_executor_restart, copy);
    assert_prints(copy, "'rows' in dir()", "False");
    assert_prints(source, "rows", "[0, 'source']");
}

TEST(a_timeout_in_one_fork_spares_what_another_starts_meanwhile)
{
    cellkeep_executor *sides[] = {start(SETTINGS("grace=0.3")), NULL};
    assert_runs(sides[0], "import subprocess; x = 1");
    sides[1] = fork_of(sides[0]);
    for (int stopped = 0; stopped < 2; stopped++) {
        begin_until_ready(sides[stopped], NULL,
                          "subprocess.Popen(['sleep', '702'])\n" IGNORE_INTERRUPTS READY SLEEP);
        assert_runs(sides[!stopped], "subprocess.Popen(['sleep', '701']);");
        cellkeep_executor_cancel(sides[stopped]);
        assert_ends(await_result(sides[stopped]), "cancelled 125 restored");
        assert_json(find_processes("sleep 702"), "{}");
        assert_int_equal(count_processes("sleep 701"), stopped + 1);
        assert_ends(run(sides[!stopped], CRASH), "died 139 restored");
    }
}

TEST(either_side_of_a_fork_can_stop_first)
{
    for (int first = 0; first < 2; first++) {
        test_context("side %d stops first", first);
        cellkeep_executor *sides[] = {start(SETTINGS("work-dir", "temporary-work-dir")), NULL};
        assert_runs(sides[0], "import subprocess; x = 1\n" READY);
        sides[1] = fork_of(sides[0]);
        query(sides[first], CELLKEEP_QUERY_CHECKPOINT, "a");
        assert_runs(sides[first], "subprocess.Popen(['sleep', '702']);");
        cellkeep_executor_stop(sides[first]);
        assert_json(find_processes("sleep 702"), "{}");

        assert_ends(run(sides[!first], CRASH), "died 139 restored");
        assert_prints(sides[!first], "x", "1");
        assert_printed(run_in(sides[!first], "sh", "ls"), "ready");
        cellkeep_executor_stop(sides[!first]);
        assert_no_leftovers(0.1 + slack());
    }
}

TEST(a_fork_that_would_be_wrong_is_refused)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "x = 1\n" BLOCKER);
    cellkeep_error **error = new_error();
    assert_null(cellkeep_executor_fork(executor, error));
    assert_error(*error, CELLKEEP_UNAVAILABLE, BLOCKED);
    assert_runs(executor, "blocker.close()");
    assert_prints(fork_of(executor), "x", "1");
}

TEST(forks_and_checkpoints_go_when_the_client_is_killed)
{
    cellkeep_options *options = options_for(profile, NULL);
    const char *ready = in_scratch("work/ready");
    pid_t client = fork();
    if (client == 0) {
        /* No assertions here: they would go on with the other tests in this process. */
        cellkeep_executor *source = cellkeep_executor_new(options, NULL);
        cellkeep_executor_start(source, NULL);
        cellkeep_executor *copy = cellkeep_executor_fork(source, NULL);
        if (copy && cellkeep_executor_query(source, CELLKEEP_QUERY_CHECKPOINT, "a", 0, NULL) &&
            cellkeep_executor_query(copy, CELLKEEP_QUERY_CHECKPOINT, "a", 0, NULL))
            cellkeep_executor_run(copy, READY "sum(range(10 ** 13))", NULL);
        _exit(1);
    }
    WAIT_FOR(exists(ready), PATIENCE, "the client did not get as far as its fork");
    kill(client, SIGKILL);
    assert_int_equal(child_wait(&(struct child){client, "/dev/null"}), 128 + SIGKILL);
    assert_no_leftovers(3 + slack());
}
