/* Cancelling from other threads and from signal handlers. */
#include "tests/harness/far_folders.h"
#include "tests/harness/random.h"
#include "tests/harness/session.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static cellkeep_executor *_Atomic target;
static atomic_uint delay_us;

static const char *cancelled(const char *state)
{
    return format("cancelled 125 %s", state);
}

static pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

static void *cancel_after_delay(void *unused)
{
    usleep(delay_us);
    cellkeep_executor_cancel(target);
    return unused;
}

TEST(another_thread_can_cancel)
{
    target = start(NULL);
    begin_until_ready(target, NULL, "x = 1; print('step')\n" READY SLEEP);
    delay_us = 50000;
    pthread_t thread = start_thread(cancel_after_delay, NULL);
    const cellkeep_result *result = await_result(target);
    pthread_join(thread, NULL);
    assert_ends(result, cancelled(kept_state()));
    assert_starts(output(result), "step\n");
    assert_has(closing_line(result), "cancelled");
    assert_prints(target, "print('x' in dir())", profile_has(KERNEL) ? "True" : "False");
}

static void cancel_on_signal(int number)
{
    (void)number;
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): that it is safe here is the point
    cellkeep_executor_cancel(target);
}

TEST(a_signal_handler_can_cancel)
{
    target = start(SETTINGS("grace=0.3"));
    assert_runs(target, "x = 1");
    begin_until_ready(target, NULL, IGNORE_INTERRUPTS READY SLEEP);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = cancel_on_signal}, NULL);
    ualarm(50000, 0);
    assert_ends(await_result(target), cancelled(killed_state()));
    assert_prints(target, "print('x' in dir())", profile_has(BUNDLED) ? "True" : "False");
}

static void ignore_signal(int number)
{
    (void)number;
}

static void stop_alarms(void *unused)
{
    (void)unused;
    ualarm(0, 0);
}

TEST(other_signals_disturb_nothing)
{
    cellkeep_executor *executor = create(NULL);
    size_t mark = keep_mark();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    keep(NULL, stop_alarms);
    ualarm(500, 500);
    assert_succeeds(cellkeep_executor_start, executor);
    for (int i = 0; i < 10; i++)
        assert_prints(executor, "print('z' * 30000)", repeat("z", 30000));
    cellkeep_executor_stop(executor);
    keep_release(mark);
}

TEST(a_cancel_with_nothing_under_way_is_forgotten)
{
    cellkeep_executor *executor = create(NULL);
    cellkeep_executor_cancel(executor);
    assert_succeeds(cellkeep_executor_start, executor);
    cellkeep_executor_cancel(executor);
    assert_prints(executor, "import time; time.sleep(0.2); print('whole')", "whole");
}

/* A stock kernel ignores an interrupt that comes before the code has begun. */
TEST(a_cancel_as_the_block_begins_is_not_lost_and_costs_no_state)
{
    target = start(NULL);
    assert_runs(target, "x = 1");
    for (delay_us = 0; delay_us < 20000; delay_us = 2 * delay_us + 100) {
        test_context("after %u us", delay_us);
        assert_succeeds(cellkeep_executor_begin_execute, target, new_block(NULL, SLEEP));
        pthread_t thread = start_thread(cancel_after_delay, NULL);
        const cellkeep_result *result = await_result(target);
        pthread_join(thread, NULL);
        assert_ends(result, cancelled(kept_state()));
    }
    assert_prints(target, "print('x' in dir())", profile_has(KERNEL) ? "True" : "False");
}

static void race_spares_the_next_block(void)
{
    const char *language = random_below(4) ? NULL : "sh";
    double usual_ms = cellkeep_result_duration_ms(run_in(target, language, "# nothing"));
    delay_us = (unsigned)random_below((size_t)(1500 * usual_ms) + 1);
    assert_succeeds(cellkeep_executor_begin_execute, target, new_block(language, "# nothing"));
    pthread_t thread = start_thread(cancel_after_delay, NULL);
    const cellkeep_result *raced = await_result(target);
    pthread_join(thread, NULL);
    if (cellkeep_result_outcome(raced) != CELLKEEP_OUTCOME_OK)
        assert_ends(raced, cancelled(kept_state()));
    assert_prints(target, "import time; time.sleep(0.02); print('x' in dir()); x = 1",
                  profile_has(KERNEL) ? "True" : "False");
}

TEST(a_cancel_that_races_with_the_end_never_hits_the_next_block)
{
    target = start(SETTINGS("grace=5"));
    assert_runs(target, "x = 1");
    for_seeds(40, race_spares_the_next_block);
}

TEST_ON(STOCK, an_interrupt_that_lands_after_the_code_harms_neither_reply_nor_kernel)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "import signal, sys; landed = 0");
    const char *places[] = {"finish_metadata", "send_multipart", "post_handler_hook"};
    for (size_t i = 0; i < COUNT(places); i++) {
        test_context("in %s", places[i]);
        assert_runs(executor, format("def trap(frame, event, argument):\n"
                                     "    global landed\n"
                                     "    if frame.f_code.co_name == '%s':\n"
                                     "        sys.setprofile(None); landed += 1\n"
                                     "        signal.raise_signal(signal.SIGINT)\n"
                                     "sys.setprofile(trap)",
                                     places[i]));
        assert_prints(executor, "print(landed)", format("%zu", i + 1));
    }
}

static void cancel_at_output(cellkeep_event *event, void *executor)
{
    if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_STDOUT)
        cellkeep_executor_cancel(executor);
}

TEST(a_cancel_ends_a_list_even_when_told_to_keep_going)
{
    cellkeep_executor *executor = start(NULL);
    cellkeep_executor_set_handler(executor, cancel_at_output, executor);
    const cellkeep_block *blocks[] = {new_block("sh", "echo now; exec sleep 600"),
                                      new_block(NULL, READY)};
    cellkeep_result *results[COUNT(blocks)];
    cellkeep_executor_execute_all(executor, blocks, COUNT(blocks), true, results, NULL);
    assert_ends(keep_result(results[0]), cancelled(kept_state()));
    assert_null(keep_result(results[1]));
    assert_false(exists("work/ready"));
}

static void *cancel_when_ready(void *path)
{
    for (int64_t give_up = clock_after(PATIENCE);
         access(path, F_OK) && !far_exists("ready") && clock_now() < give_up;)
        usleep(10000);
    cellkeep_executor_cancel(target);
    return NULL;
}

TEST(a_start_can_be_cancelled_and_tried_again)
{
    target = create(SETTINGS("init=[ -e ready ] || { : > ready; sleep 600; }"));
    pthread_t thread = start_thread(cancel_when_ready, (char *)in_scratch("work/ready"));
    cellkeep_status status = cellkeep_executor_start(target, NULL);
    pthread_join(thread, NULL);
    assert_int_equal(status, CELLKEEP_CANCELLED);
    assert_no_leftovers(0.1 + slack());
    /* A start that is cancelled copies nothing back. */
    write_file("work/ready", "");
    assert_succeeds(cellkeep_executor_start, target);
    assert_prints(target, "print(1)", "1");
}

static void *start_and_run(void *executor)
{
    cellkeep_executor_start(executor, NULL);
    return cellkeep_executor_run(executor, "x = 1; print('x' * 9)", NULL);
}

TEST(executors_start_on_threads_of_their_own_and_outlive_them)
{
    cellkeep_executor *executors[3];
    pthread_t threads[COUNT(executors)];
    void *results[COUNT(executors)];
    for (size_t i = 0; i < COUNT(executors); i++)
        executors[i] = create(NULL);
    for (size_t i = 0; i < COUNT(executors); i++)
        threads[i] = start_thread(start_and_run, executors[i]);
    for (size_t i = 0; i < COUNT(executors); i++)
        pthread_join(threads[i], &results[i]);
    for (size_t i = 0; i < COUNT(executors); i++) {
        assert_non_null(keep_result(results[i]));
        assert_printed(results[i], "xxxxxxxxx");
        assert_prints(executors[i], "print('x' in dir())", profile_has(KERNEL) ? "True" : "False");
    }
}

static void cancel_at_prompt(cellkeep_event *event, void *executor)
{
    if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_INPUT)
        cellkeep_executor_cancel(executor);
}

static void answer_prompt(cellkeep_event *event, void *executor)
{
    if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_INPUT)
        cellkeep_executor_send_input(executor, "in time", NULL);
}

static void assert_late_input_is_refused(cellkeep_executor *executor)
{
    cellkeep_error **error = new_error();
    assert_int_equal(cellkeep_executor_send_input(executor, "late", error), CELLKEEP_INVALID);
    assert_error(*error, CELLKEEP_INVALID, "no block is waiting for input");
    cellkeep_executor_set_handler(executor, answer_prompt, executor);
    assert_has(output(run(executor, "print(input().upper())")), "IN TIME");
}

TEST_ON(KERNEL, input_is_refused_after_a_cancel)
{
    cellkeep_executor *executor = start(SETTINGS("allow-input"));
    cellkeep_executor_set_handler(executor, cancel_at_prompt, executor);
    assert_ends(run(executor, "input()"), cancelled(kept_state()));
    assert_late_input_is_refused(executor);
}

TEST_ON(KERNEL, input_is_refused_after_a_timeout)
{
    cellkeep_executor *executor = start(SETTINGS("allow-input"));
    assert_ends(run_past_deadline(executor, NULL, READY "input()", LONG_GRACE), "timeout 124 kept");
    assert_late_input_is_refused(executor);
}

TEST_ON(KERNEL, input_is_refused_after_a_kill)
{
    cellkeep_executor *executor = start(SETTINGS("allow-input", "grace=0.3"));
    assert_runs(executor, "x = 1");
    cellkeep_executor_set_handler(executor, cancel_at_prompt, executor);
    assert_ends(run(executor, IGNORE_INTERRUPTS "input()"), cancelled(killed_state()));
    assert_late_input_is_refused(executor);
}
