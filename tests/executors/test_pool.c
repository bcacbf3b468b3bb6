#include "tests/harness/session.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

static cellkeep_pool *pool;

static void free_pool(void *unused)
{
    (void)unused;
    cellkeep_pool_free(TAKE(pool));
}

static void open_pool(size_t size, const char *const *settings)
{
    cellkeep_options *options = options_for(profile, SETTINGS("work-dir"));
    apply_settings(options, settings);
    cellkeep_error **error = new_error();
    pool = cellkeep_pool_new(options, size, error);
    REQUIRE(pool, "%s", cellkeep_error_message(*error));
    keep(NULL, free_pool);
}

static cellkeep_executor *take(double seconds)
{
    cellkeep_error **error = new_error();
    cellkeep_executor *executor = keep_executor(cellkeep_pool_take(pool, seconds, error));
    REQUIRE(executor, "%s", cellkeep_error_message(*error));
    return executor;
}

static void wait_for_ready(size_t count)
{
    WAIT_FOR(cellkeep_pool_ready(pool) == count, PATIENCE, "%zu are ready, not %zu",
             cellkeep_pool_ready(pool), count);
}

TEST(a_pool_fills_and_refills_and_its_executors_share_nothing)
{
    open_pool(2, NULL);
    wait_for_ready(2);
    cellkeep_executor *first = take(0), *second = take(0);
    assert_runs(first, "secret = 1\n" READY);
    assert_true(exists(format("%s/ready", cellkeep_executor_work_dir(first))));
    const char *look = "import os; print('secret' in dir(), os.path.exists('ready'))";
    assert_prints(second, look, "False False");
    assert_int_equal(cellkeep_result_index(run(second, "")), 2);
    if (profile_has(DOCKER) || profile_has(KUBERNETES))
        assert_string_not_equal(json_text_or(describe(first), "container", ""),
                                json_text_or(describe(second), "container", ""));
    cellkeep_executor_stop(first);
    wait_for_ready(2);
    assert_prints(take(0), look, "False False");
}

static bool is_readable(double seconds)
{
    return poll(&(struct pollfd){cellkeep_pool_fd(pool), POLLIN}, 1, (int)(1000 * seconds)) == 1;
}

TEST_ON(HOST | COMMAND, the_descriptor_is_readable_while_a_take_would_not_wait)
{
    const char *gate = in_scratch("go");
    open_pool(1, SETTINGS(format("init=until rm %s; do sleep 0.01; done", gate)));
    assert_false(is_readable(0));
    write_file("go", "");
    assert_true(is_readable(PATIENCE));
    take(0);
    assert_false(is_readable(0));
}

TEST_ON(KERNEL, each_has_the_preload_and_random_numbers_of_its_own)
{
    open_pool(2, SETTINGS("preload=import random, numpy.random; rows = [1]; print('loading')"));
    cellkeep_executor *first = take(PATIENCE), *second = take(PATIENCE);
    assert_prints(first, "rows.append(2); rows", "[1, 2]");
    assert_prints(second, "rows", "[1]");
    const char *draws[] = {"random.random()", "numpy.random.rand()"};
    for (size_t i = 0; i < COUNT(draws); i++)
        assert_string_not_equal(output(run(first, draws[i])), output(run(second, draws[i])));
    assert_succeeds(cellkeep_executor_restart, first);
    assert_prints(first, "rows", "[1]");
}

TEST(those_that_were_taken_outlive_the_pool_and_keep_the_contract)
{
    open_pool(2, SETTINGS("grace=0.3"));
    cellkeep_executor *executor = take(PATIENCE);
    assert_runs(executor, "x = 1; _ = open('mine.py', 'w').write('v = 3')");
    free_pool(NULL);
    assert_prints(executor, "import mine; print(mine.v)", "3");
    const char *code =
        "import subprocess; subprocess.Popen(['sleep', '702'])\n" IGNORE_INTERRUPTS READY SLEEP;
    assert_ends(run_past_deadline(executor, NULL, code, 0.3),
                format("timeout 124 %s", killed_state()));
    assert_json(find_processes("sleep 702"), "{}");
    assert_prints(executor, "print('x' in dir())", profile_has(BUNDLED) ? "True" : "False");
    assert_has(output(run_in(executor, "sh", "ls")), "mine.py");
}

static void keep_progress(cellkeep_event *event, void *log)
{
    if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_PROGRESS)
        buffer_add(log, cellkeep_event_text(event, NULL));
}

TEST_ON(HOST | BUNDLED, a_fork_that_fails_is_told_and_the_pool_goes_on_forking)
{
    /* Only the first template holds something that cannot be copied. */
    open_pool(1, SETTINGS(format("preload=import os; made_in = os.getpid()\n"
                                 "if not os.path.exists('%1$s'):\n"
                                 "    os.mkdir('%1$s'); import zmq; held = zmq.Context().socket(1)",
                                 in_scratch("tried"))));
    const char *origins[] = {"started", "forked", "forked"};
    for (size_t i = 0; i < COUNT(origins); i++) {
        struct buffer *log = new_buffer();
        cellkeep_executor *executor = take(PATIENCE);
        cellkeep_executor_set_handler(executor, keep_progress, log);
        assert_starts(
            output(run(executor, "print('started' if made_in == os.getpid() else 'forked')")),
            origins[i]);
        if (i == 0)
            assert_has(buffer_text(log), "ZeroMQ");
        else
            assert_text(buffer_text(log), "");
    }
}

static void *take_and_run(void *unused)
{
    (void)unused;
    cellkeep_executor *executor = cellkeep_pool_take(pool, 2 * PATIENCE, NULL);
    cellkeep_result *result =
        executor ? cellkeep_executor_run(executor, "import os; os.mkdir('mine')", NULL) : NULL;
    cellkeep_executor_free(executor);
    return result;
}

TEST(more_threads_than_executors_each_get_their_own)
{
    open_pool(2, NULL);
    pthread_t threads[5];
    void *results[COUNT(threads)];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_and_run, NULL), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], &results[i]);
    for (size_t i = 0; i < COUNT(threads); i++) {
        assert_non_null(keep_result(results[i]));
        assert_printed(results[i], "");
    }
}

TEST(an_empty_pool_is_busy_and_can_be_freed_while_it_fills)
{
    open_pool(2, SETTINGS("init=sleep 702"));
    WAIT_FOR(count_processes("sleep 702"), PATIENCE, "the pool starts nothing");
    cellkeep_error **error = new_error();
    assert_null(cellkeep_pool_take(pool, 0.1, error));
    assert_int_equal(cellkeep_error_status(*error), CELLKEEP_BUSY);
    assert_int_equal(cellkeep_pool_ready(pool), 0);
    int64_t begun = clock_now();
    free_pool(NULL);
    assert_true(seconds_since(begun) < 2 + slack());
}

TEST_ON(KERNEL, a_failing_preload_reaches_whoever_takes)
{
    open_pool(1, SETTINGS("preload=import no_such_module"));
    cellkeep_error **error = new_error();
    assert_null(cellkeep_pool_take(pool, PATIENCE, error));
    assert_error(*error, CELLKEEP_UNAVAILABLE, "no_such_module");
}

TEST_ON(KERNEL, kernels_that_died_in_the_pool_are_not_handed_out_dead)
{
    open_pool(1, SETTINGS("preload=x = 1"));
    wait_for_ready(1);
    const char *pid;
    json_t *command,
        *kernels = find_processes(profile_has(BUNDLED) ? "cellkeep_kernel" : "ipykernel");
    assert_true(json_object_size(kernels) > 0);
    json_object_foreach(kernels, pid, command)
        kill((pid_t)strtol(pid, NULL, 10), SIGKILL);
    json_object_foreach(kernels, pid, command)
        WAIT_FOR(!exists(format("/proc/%s", pid)), PATIENCE, "process %s is not reaped", pid);
    for (int i = 0; i < 2; i++) {
        const cellkeep_result *result = run(take(PATIENCE), "print(x)");
        assert_int_equal(cellkeep_result_outcome(result), CELLKEEP_OUTCOME_OK);
        assert_starts(output(result), "1\n");
    }
}

TEST_ON(HOST | COMMAND, at_its_limit_a_pool_gives_no_more_until_one_stops)
{
    open_pool(2, NULL);
    cellkeep_pool_set_max_sessions(pool, 1);
    cellkeep_executor *first = take(PATIENCE);
    cellkeep_error **error = new_error();
    assert_null(cellkeep_pool_take(pool, 0.01, error));
    assert_error(*error, CELLKEEP_BUSY, "limit of sessions");
    assert_false(is_readable(0));
    cellkeep_executor_stop(first);
    assert_true(is_readable(PATIENCE));
    cellkeep_executor *second = take(0);
    free_pool(NULL);
    assert_prints(second, "print('alive')", "alive");
}

TEST_ON(HOST | BUNDLED, executors_with_one_seed_draw_the_same_numbers)
{
    open_pool(1, NULL);
    const char *check = "import random; print(random.random() == random.Random(7).random())";
    cellkeep_executor *executor = take(PATIENCE);
    assert_int_equal(cellkeep_executor_seed(executor, 7, NULL), CELLKEEP_OK);
    assert_prints(executor, check, "True");
}
