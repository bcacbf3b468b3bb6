/* Starting, restarting and stopping, and that nothing outlives its owner. */
#include "tests/harness/session.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

TEST(start_comes_first_and_repeats_are_harmless)
{
    cellkeep_executor *executor = create(NULL);
    cellkeep_executor_stop(executor);
    for (int round = 0; round < 2; round++) {
        cellkeep_error **error = new_error();
        assert_null(cellkeep_executor_run(executor, "1", error));
        assert_error(*error, CELLKEEP_NOT_STARTED, "start");

        assert_succeeds(cellkeep_executor_start, executor);
        assert_prints(executor, "print('x' in dir()); x = 1", "False");
        assert_succeeds(cellkeep_executor_start, executor);
        assert_prints(executor, "print('x' in dir())", profile_has(KERNEL) ? "True" : "False");
        cellkeep_executor_stop(executor);
        cellkeep_executor_stop(executor);
        assert_no_leftovers(0.1 + slack());
    }
}

TEST(an_executor_describes_itself)
{
    cellkeep_executor *executor = start(NULL);
    json_t *facts = describe(executor);
    assert_text(json_text_or(facts, "executor", NULL), profile_has(KERNEL) ? "kernel" : "command");
    assert_text(json_text_or(facts, "language", NULL), "python");
    assert_text(json_text_or(facts, "work_dir", NULL), in_scratch("work"));
    assert_int_equal(json_is_string(json_object_get(facts, "container")),
                     profile_has(DOCKER) || profile_has(KUBERNETES));
    assert_int_equal(json_is_true(json_object_get(facts, "checkpoints")), profile_has(BUNDLED));
    if (!profile_has(BUNDLED)) {
        assert_error(failed_query(executor, CELLKEEP_QUERY_CHECKPOINT, "a"), CELLKEEP_UNSUPPORTED,
                     "kernel");
        cellkeep_error **forking = new_error(), **undoing = new_error();
        assert_null(cellkeep_executor_fork(executor, forking));
        assert_error(*forking, CELLKEEP_UNSUPPORTED, "kernel");
        cellkeep_block *block = new_block(NULL, READY);
        cellkeep_block_set_atomic(block, true);
        assert_null(cellkeep_executor_execute(executor, block, undoing));
        assert_error(*undoing, CELLKEEP_INVALID, "atomic");
        assert_false(exists("work/ready"));
    }
}

TEST_ON(KERNEL, queries_are_answered_with_cursors_in_bytes)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "long_name = 1");
    json_t *answer = query(executor, CELLKEEP_QUERY_COMPLETE, "'🙂é', long_n");
    assert_json(json_object_get(answer, "matches"), "['long_name']");
    assert_json(json_object_get(answer, "cursor_start"), "10");
    assert_json(json_object_get(answer, "cursor_end"), "16");
    assert_has(keep(json_to_text(query(executor, CELLKEEP_QUERY_INSPECT, "len")), free),
               "number of items");
    answer = query(executor, CELLKEEP_QUERY_IS_COMPLETE, "if x:");
    assert_text(json_text_or(answer, "status", NULL), "incomplete");
    answer = query(executor, CELLKEEP_QUERY_KERNEL_INFO, NULL);
    assert_text(json_text_or(json_object_get(answer, "language_info"), "name", NULL), "python");
}

TEST(a_restart_gives_a_fresh_kernel_with_the_same_files)
{
    cellkeep_executor *executor =
        start(SETTINGS("work-dir", "temporary-work-dir", "init=echo >> inits"));
    json_t *before = describe(executor);
    assert_runs(executor, "x = 1; _ = open('kept', 'w').write('file')");
    assert_succeeds(cellkeep_executor_restart, executor);
    assert_prints(executor, "print('x' in dir(), open('kept').read(), len(open('inits').read()))",
                  "False file 1");
    json_t *after = describe(executor);
    json_object_del(before, "memory_bytes");
    json_object_del(after, "memory_bytes");
    assert_true(json_equal(after, before));

    const char *work_dir = format("%s", cellkeep_executor_work_dir(executor));
    assert_true(exists(format("%s/kept", work_dir)));
    cellkeep_executor_stop(executor);
    assert_false(exists(work_dir));
}

/* Drives them all in one poll loop until each has given its DONE. */
static void finish_all(cellkeep_executor **executors, size_t count, cellkeep_event **done)
{
    struct pollfd *watched = keep(calloc(count, sizeof *watched), free);
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){cellkeep_executor_fd(executors[i]), POLLIN};
    for (size_t left = count; left;) {
        assert_true(poll(watched, count, 2000 * PATIENCE) > 0);
        for (size_t i = 0; i < count; i++) {
            if (!watched[i].revents)
                continue;
            cellkeep_executor_dispatch(executors[i]);
            for (cellkeep_event *event;
                 watched[i].fd >= 0 && (event = cellkeep_executor_next_event(executors[i]));) {
                if (cellkeep_event_get_type(keep_event(event)) != CELLKEEP_EVENT_DONE)
                    continue;
                const cellkeep_error *error = cellkeep_event_error(done[i] = event);
                REQUIRE(!error, "%s", cellkeep_error_message(error));
                watched[i].fd = -1;
                left--;
            }
        }
    }
}

TEST(a_stop_cuts_a_running_block_short_and_nothing_else_may_begin)
{
    cellkeep_executor *executor = start(NULL);
    begin_until_ready(executor, NULL, IGNORE_INTERRUPTS READY SLEEP);
    assert_int_equal(cellkeep_executor_begin_execute(executor, new_block(NULL, "1"), NULL),
                     CELLKEEP_BUSY);
    assert_int_equal(cellkeep_executor_begin_restart(executor, NULL), CELLKEEP_BUSY);

    int64_t begun = clock_now();
    assert_succeeds(cellkeep_executor_begin_stop, executor);
    cellkeep_event *done;
    finish_all(&executor, 1, &done);
    assert_ends(keep_result(cellkeep_event_take_result(done)),
                profile_has(KERNEL) ? "cancelled 125 lost" : "cancelled 125 none");
    assert_null(await_result(executor));
    assert_null(cellkeep_executor_wait(executor));
    assert_true(seconds_since(begun) < 1.5 + slack());
}

TEST(an_idle_executor_asks_for_no_attention)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "pass");
    struct pollfd watched = {cellkeep_executor_fd(executor), POLLIN};
    for (int wakes = 0; poll(&watched, 1, 300) > 0; wakes++) {
        REQUIRE(wakes < 20, "the descriptor does not fall quiet");
        cellkeep_executor_dispatch(executor);
        assert_null(cellkeep_executor_next_event(executor));
    }
}

TEST(twenty_started_at_once_all_work_on_one_thread)
{
    cellkeep_executor *executors[20];
    cellkeep_event *done[COUNT(executors)];
    /* Every other one uses ports, over which they could clash. */
    for (size_t i = 0; i < COUNT(executors); i++) {
        bool ports = i % 2 && profile_has(HOST | KERNEL);
        executors[i] =
            create(SETTINGS("start-timeout=300", ports ? "transport=tcp" : "transport=ipc"));
        assert_succeeds(cellkeep_executor_begin_start, executors[i]);
    }
    finish_all(executors, COUNT(executors), done);
    /* None ends until all have begun. */
    make_folder("work/begun");
    for (size_t i = 0; i < COUNT(executors); i++)
        assert_succeeds(
            cellkeep_executor_begin_execute, executors[i],
            new_block(NULL, format("import os, time; os.mkdir('begun/%1$zu')\n"
                                   "while len(os.listdir('begun')) < 20: time.sleep(0.05)\n"
                                   "print(%1$zu)",
                                   i)));
    finish_all(executors, COUNT(executors), done);
    for (size_t i = 0; i < COUNT(executors); i++) {
        assert_printed(keep_result(cellkeep_event_take_result(done[i])), format("%zu", i));
        assert_succeeds(cellkeep_executor_begin_stop, executors[i]);
    }
    finish_all(executors, COUNT(executors), done);
}

TEST(nothing_is_left_after_the_client_is_killed)
{
    struct child *client = spawn_command(
        SETTINGS("-c", "import subprocess; subprocess.run('(setsid sleep 701 &)', shell=True)",
                 "-l", "sh", "-c", "(setsid sleep 701 &)", "-l", "python", "-c",
                 IGNORE_INTERRUPTS READY "sum(range(10 ** 13))"));
    WAIT_FOR(exists("work/ready") && count_processes("sleep 701 ") >= 3, PATIENCE, "%s",
             read_file(client->log));
    assert_string_not_equal(list_folder("tmp"), "");
    /* As a terminal or a job runner would: the whole process group. */
    assert_int_equal(kill(-client->pid, SIGKILL), 0);
    assert_no_leftovers(3 + slack());
    assert_text(list_folder("work"), "ready ");
}

TEST(nothing_is_left_after_the_client_is_killed_while_starting)
{
    for (int delay_ms = 0; delay_ms < 1000; delay_ms = 4 * delay_ms + 10) {
        test_context("after %d ms", delay_ms);
        struct child *client = spawn_command(SETTINGS("-c", SLEEP));
        WAIT_FOR(*list_folder("tmp"), PATIENCE, "%s", read_file(client->log));
        usleep(1000 * delay_ms);
        assert_int_equal(kill(client->pid, SIGKILL), 0);
        assert_no_leftovers(3 + slack());
    }
}

TEST(long_and_odd_paths_work)
{
    set_env("TMPDIR", make_folder(format("%s é", repeat("t", 150))));
    const char *work_dir = in_scratch("it's: a, \"dir\" $x é");
    cellkeep_executor *executor = start(SETTINGS(format("work-dir=%s", work_dir)));
    assert_prints(executor, READY "print(1)", "1");
    assert_printed(run_in(executor, "sh", "ls r*"), "ready");
    assert_true(exists(format("%s/ready", work_dir)));
}

TEST(the_session_outlasts_the_removal_of_its_work_directory)
{
    cellkeep_executor *executor = start(NULL);
    assert_int_equal(cellkeep_result_exit_code(run_in(executor, "sh", "rm -rf \"$PWD\"; true")), 0);
    assert_printed(run_in(executor, "sh", "echo on | tee file"), "on");
    assert_prints(executor, "print('on')", "on");
}

TEST(the_callers_descriptors_and_signal_mask_do_not_reach_the_code)
{
    /* Like many in a careless program, this one is not close-on-exec. */
    AUTO_CLOSE int careless = open(write_file("private", ""), O_RDONLY);
    sigset_t interrupt, mask;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, &mask);
    void (*handler)(int) = signal(SIGINT, SIG_IGN);
    cellkeep_executor *executor = start(NULL);
    signal(SIGINT, handler);
    sigprocmask(SIG_SETMASK, &mask, NULL);

    assert_printed(run_in(executor, "sh", "echo $(ls /proc/self/fd)"), "0 1 2 3");
    assert_printed(run_in(executor, "sh", "yes | head -n 1"), "y");
    const cellkeep_result *result = run_past_deadline(executor, NULL, READY SLEEP, 2);
    assert_ends(result, format("timeout 124 %s", kept_state()));
}
