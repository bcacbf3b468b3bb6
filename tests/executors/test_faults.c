/* Forged, malformed and oversized messages, from the scripted kernel in fake_kernel.py. */
#include "tests/harness/session.h"

#include <signal.h>

static cellkeep_executor *start_fake(const char *setting)
{
    write_file("jupyter/kernels/fake/kernel.json",
               format("{\"argv\": [\"python\", \"%s\", \"{connection_file}\"], \"language\":"
                      " \"fake\", \"interrupt_mode\": \"message\"}",
                      FAKE_KERNEL_PATH));
    set_env("JUPYTER_PATH", in_scratch("jupyter"));
    cellkeep_executor *executor = start(SETTINGS("kernel=fake", "start-timeout=20", setting));
    assert_runs(executor, "import time; x = 'alive'");
    return executor;
}

/* Each fault must be dropped, and the text on both sides of it must arrive. */
static void assert_dropped(const char *const *faults)
{
    cellkeep_executor *executor = start_fake(NULL);
    for (; *faults; faults++) {
        test_context("%s", *faults);
        assert_prints(executor, format("say('a')\n%s\ntime.sleep(0.02); say('b')", *faults), "ab");
    }
}

TEST(forged_messages_are_dropped)
{
    assert_dropped(SETTINGS(
        "say('forged', key='wrong')", "reply({'status': 'error'}, key=''); idle(key='wrong')",
        "parts = frames('stream', {'name': 'stdout', 'text': 'x'}); parts[1] = b''\n"
        "iopub.send_multipart(parts)",
        "parts = frames('stream', {'name': 'stdout', 'text': ''})\n"
        "iopub.send_multipart([*parts[:5], parts[5].replace(b'\"\"', b'\"changed\"')])",
        "for _ in range(5000): say('forged', key='wrong')"));
}

TEST(malformed_messages_are_dropped)
{
    assert_dropped(SETTINGS(
        "iopub.send(b''); shell.send_multipart([identity, b'noise'])",
        "for n in range(1, 6): iopub.send_multipart(frames('stream', {'text': 'x'})[:n])",
        "iopub.send_multipart(frames('stream', {'name': 'stdout', 'text': 'x'})[1:])",
        "iopub.send_multipart([b'<IDS|MSG>'] * 5000)",
        "for h in b'', b'[]', b'{', {}, {'msg_type': 1}, b' ' * 2 ** 21: say('x', header=h)",
        "for c in b'', b'[]', b'null', b'{\"name\": \"stdout\", \"text\": \"cut', b'[' * 10 ** 6:\n"
        "    publish('stream', c); publish('status', c); reply(c)",
        "for t in None, 7, {}, 1.5, float('nan'): say(t)",
        "for k in 'display_data', 'update_display_data', 'status', 'comm_open', 'new', '':\n"
        "    publish(k, {'data': 7, 'transient': [], 'execution_state': {}})",
        "stdin.send_multipart([identity, *frames('input_request', {'prompt': None})])"));
}

TEST(the_end_of_another_request_does_not_end_this_one)
{
    assert_dropped(SETTINGS(
        "reply({'status': 'error'}, parent={'msg_id': 'other'}); idle(parent={'msg_id': 'other'})",
        "reply({'status': 'error'}, parent={}); idle(parent=b'null')",
        "iopub.send_multipart([b'a', b'b', *frames('new', {}), b'buffer', b'buffer'])"));
}

TEST(bad_text_is_repaired_and_late_output_stays_with_its_block)
{
    cellkeep_executor *executor = start_fake(NULL);
    assert_prints(executor,
                  "publish('stream', b'{\"name\": \"stdout\", \"text\": \"a\\xff\\\\ud800\"}')\n"
                  "publish('stream', b'{\"text\": \"b\\xff\\\\ud800\", \"name\": \"stdout\"}')",
                  "a" REPLACEMENT_CHARACTER REPLACEMENT_CHARACTER
                  "b" REPLACEMENT_CHARACTER REPLACEMENT_CHARACTER);
    assert_prints(executor, "reply({'status': 'ok'}); time.sleep(0.3); say('late')", "late");
    assert_prints(executor, "say('own')", "own");
}

TEST(a_reply_of_any_shape_gives_a_well_formed_result)
{
    cellkeep_executor *executor = start_fake(NULL);
    const char *values[] = {"None", "-1", "2 ** 70", "'é' * 50000", "[1, None]", "{}", "True"};
    for (size_t i = 0; i < COUNT(values); i++) {
        test_context("%s", values[i]);
        const cellkeep_result *result = run(
            executor,
            format("v = %s; stay_silent()\n"
                   "account = dict.fromkeys(['exit_code', 'reason', 'not_restored', 'before'], v)\n"
                   "content = dict.fromkeys(['status', 'ename', 'evalue', 'traceback',"
                   " 'execution_count'], v)\n"
                   "payload = [v, {'source': 'page', 'data': v}]\n"
                   "reply({**content, 'payload': payload, 'cellkeep': account},"
                   " metadata={'cellkeep': {'pids': v}}); idle()",
                   values[i]));
        assert_in_range(cellkeep_result_exit_code(result), 0, 255);
        assert_true(strlen(output(result)) < 34000);
        assert_non_null(json_text_or(fields(result), "output", NULL));
    }
    assert_prints(executor, "say(x)", "alive");
}

TEST(half_an_ending_is_not_waited_out)
{
    cellkeep_executor *executor = start_fake(NULL);
    const cellkeep_result *result = run(executor, "say('a'); idle(); stay_silent()");
    assert_ends(result, "error 1 kept");
    assert_has(closing_line(result), "without a reply");

    result = run(executor, "say('b'); reply({'status': 'ok'}); stay_silent()");
    assert_ends(result, "ok 0 kept");
    assert_true(text_starts(output(result), "b") && cellkeep_result_truncated(result));
    assert_prints(executor, "say(x)", "alive");
}

TEST(a_reply_long_after_the_idle_message_still_counts)
{
    assert_prints(start_fake(NULL), "say('a'); idle(); shell.poll(); time.sleep(1)", "a");
}

TEST(a_message_that_was_cut_short_does_not_spoil_the_next)
{
    cellkeep_executor *executor = start_fake(NULL);
    for (int sent = 1; sent < 6; sent++) {
        test_context("%d frames", sent);
        assert_prints(executor,
                      format("for socket, first in (shell, identity), (iopub, b'topic'):\n"
                             "    cut = [first, *frames('new', {})[:%d]]\n"
                             "    socket.send_multipart(cut, zmq.SNDMORE)\n"
                             "say('whole')",
                             sent),
                      "whole");
    }
}

TEST(an_oversized_message_is_owned_up_to_and_the_session_goes_on)
{
    cellkeep_executor *executor = start_fake(NULL);
    const char *sizes[][2] = {{"65", "64 MiB"}, {"257", "256 MiB"}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const cellkeep_result *result = run(
            executor,
            format("big = b'{\"data\": {\"text/plain\": \"%%s\"}}' %% (b'z' * (%s << 20))\n"
                   "big = frames('display_data', big); say('before'); iopub.send_multipart(big)",
                   sizes[i][0]));
        assert_true(text_starts(output(result), "before") && cellkeep_result_truncated(result));
        assert_has(output(result), sizes[i][1]);
        assert_prints(executor, "say(x)", "alive");
    }
}

TEST(neither_silence_nor_noise_holds_off_the_deadline)
{
    cellkeep_executor *executor = start_fake("grace=0.3");
    const char *faults[] = {"stay_silent()", "while True: say('forged', key='wrong')",
                            "while True: publish('status', {'execution_state': 'busy'})",
                            "reply({'status': 'ok'})\nwhile True: say('more'); time.sleep(0.001)"};
    for (size_t i = 0; i < COUNT(faults); i++) {
        test_context("%s", faults[i]);

        const cellkeep_result *result =
            run_past_deadline(executor, NULL, format("ready()\n%s", faults[i]), 0.3);
        assert_int_equal(cellkeep_result_outcome(result), CELLKEEP_OUTCOME_TIMEOUT);
        assert_starts(output(run(executor, "import time; say('back')")), "back");
    }
}

TEST(a_kernelspec_can_ask_for_interrupts_by_message)
{
    const cellkeep_result *result = run_past_deadline(
        start_fake(NULL), NULL, "ready(); await_interrupt_request(); say('asked')", LONG_GRACE);
    assert_ends(result, "timeout 124 kept");
    assert_starts(output(result), "asked");
}

TEST(a_process_that_the_kernel_falsely_calls_its_own_gets_no_signal)
{
    cellkeep_executor *executor = start_fake("grace=0.3");
    struct child *bystander = spawn(ARGV("sleep", "600"));
    const char *code =
        format("publish('execute_input', {}, metadata={'cellkeep': {'pids': [%d]}})\n"
               "ready(); stay_silent()",
               bystander->pid);
    assert_ends(run_past_deadline(executor, NULL, code, 0.3), "timeout 124 lost");
    cellkeep_executor_stop(executor);
    assert_int_equal(kill(bystander->pid, SIGTERM), 0);
    assert_int_equal(child_wait(bystander), 128 + SIGTERM);
}

TEST(a_reply_that_crosses_the_kill_does_not_pass_for_a_kept_state)
{
    cellkeep_executor *executor = start_fake("grace=0");
    pid_t supervisor = (pid_t)strtol(output(run(executor, "say(str(os.getppid()))")), NULL, 10);
    begin_until_ready(executor, NULL, "ready()\nwhile not os.path.exists('go'): time.sleep(0.001)");
    /* The kill waits in the supervisor while the kernel replies. */
    assert_int_equal(kill(supervisor, SIGSTOP), 0);
    cellkeep_executor_cancel(executor);
    for (int rung = 0; rung < 2; rung++)
        cellkeep_executor_dispatch(executor);
    write_file("work/go", "");
    const cellkeep_result *result = await_result(executor);
    assert_int_equal(kill(supervisor, SIGCONT), 0);
    assert_ends(result, "cancelled 125 lost");
    assert_prints(executor, "say(str('x' in globals()))", "False");
}
