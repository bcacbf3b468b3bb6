/* How a block ends, and what becomes of the state. */
#include "tests/harness/session.h"

#include <fcntl.h>

static const char *ending(const char *status_and_code)
{
    return format("%s %s", status_and_code, kept_state());
}

TEST(variables_persist_only_in_a_kernel_and_files_everywhere)
{
    cellkeep_executor *executor = start(NULL);
    const cellkeep_result *first = run(executor, "n = 20; _ = open('n.txt', 'w').write('5')");
    assert_ends(first, ending("ok 0"));
    assert_text(output(first), "");
    assert_null(cellkeep_result_error_name(first));
    assert_int_equal(cellkeep_result_index(first), 1);
    assert_text(cellkeep_result_language(first), "python");

    const cellkeep_result *second = run(executor, "print(open('n.txt').read(), 'n' in dir())");
    assert_printed(second, profile_has(KERNEL) ? "5 True" : "5 False");
    assert_int_equal(cellkeep_result_index(second), 2);
    assert_prints(executor, "", "");
    assert_prints(executor, format("s = '%s'\nprint(len(s))", repeat("é", 300000)), "300000");
}

TEST(an_exception_is_an_error_with_its_name_and_the_output_before_it)
{
    cellkeep_executor *executor = start(NULL);
    const cellkeep_result *result = run(executor, "x = 1; print('bef' + 'ore'); [][0]");
    assert_ends(result, ending("error 1"));
    assert_starts(output(result), "before\n");
    assert_true(text_ends(output(result), "IndexError: list index out of range\n"));
    assert_text(cellkeep_result_error_name(result), "IndexError");
    assert_text(cellkeep_result_error_value(result), "list index out of range");
    assert_text(cellkeep_result_error_name(run(executor, "x = (")), "SyntaxError");
    /* Nobody asked for this interrupt, so it is neither a cancel nor a timeout. */
    if (profile_has(KERNEL))
        assert_ends(run(executor, "raise KeyboardInterrupt"), "error 1 kept");
    assert_prints(executor, "print('x' in dir())", profile_has(KERNEL) ? "True" : "False");
}

TEST(code_that_is_cut_short_gets_pythons_own_message)
{
    cellkeep_executor *executor = start(NULL);
    const char *cases[][2] = {
        {"x = (1,\n2", "'(' was never closed"},
        {"s = '''open", "unterminated triple-quoted string"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const cellkeep_result *result = run(executor, cases[i][0]);
        assert_text(cellkeep_result_error_name(result), "SyntaxError");
        assert_starts(cellkeep_result_error_value(result), cases[i][1]);
    }
    assert_text(cellkeep_result_error_name(run(executor, "if True:")), "IndentationError");
}

TEST(an_exception_that_cannot_be_sent_is_still_an_error)
{
    cellkeep_executor *executor = start(NULL);
    assert_ends(run(executor, "raise ValueError(chr(0xd800))"), ending("error 1"));
    assert_prints(executor, "print(2)", "2");
}

TEST(exit_gives_its_code_without_a_traceback)
{
    const char *cases[][3] = {{"sys.exit(0)", "ok 0", ""},
                              {"sys.exit()", "ok 0", ""},
                              {"sys.exit(4)", "error 4", ""},
                              {"sys.exit(137)", "error 137", ""},
                              {"exit(3)", "error 3", ""},
                              {"raise SystemExit(255)", "error 255", ""},
                              {"sys.exit('no data')", "error 1", "no data\n"}};
    cellkeep_executor *executor = start(NULL);
    for (size_t i = 0; i < COUNT(cases); i++) {
        test_context("%s", cases[i][0]);
        const cellkeep_result *result =
            run(executor, format("import sys; print('out')\n%s", cases[i][0]));
        assert_ends(result, ending(cases[i][1]));
        assert_text(output(result), format("out\n%s", cases[i][2]));
    }
    /* A command's code has passed through the system, which keeps its low byte. */
    if (profile_has(KERNEL)) {
        assert_ends(run(executor, "sys.exit(256)"), "error 1 kept");
        assert_ends(run(executor, "sys.exit(-1)"), "error 1 kept");
        assert_ends(run(executor, "sys.exit(2 ** 70)"), "error 1 kept");
    }
}

TEST_ON(KERNEL, a_bare_exit_is_ok_and_truthful_about_the_state)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "x = 1");
    assert_ends(run(executor, "exit()"), profile_has(BUNDLED) ? "ok 0 kept" : "ok 0 lost");
    assert_prints(executor, "import time; time.sleep(0.3); print('x' in dir())",
                  profile_has(BUNDLED) ? "True" : "False");
}

TEST(a_death_is_named_and_the_next_block_runs)
{
    const char *cases[][3] = {{"os.kill(os.getpid(), 9)", "died 137", "SIGKILL"},
                              {CRASH, "died 139", "SIGSEGV"},
                              {"os._exit(5)", "died 5", "5"},
                              {"os._exit(0)", "died 1", "0"}};
    cellkeep_executor *executor = start(NULL);
    /* For a command, an exit is no death. */
    for (size_t i = 0; i < (profile_has(KERNEL) ? COUNT(cases) : 2); i++) {
        test_context("%s", cases[i][0]);
        assert_runs(executor, "x = 'before'");
        const cellkeep_result *result = run(executor, format("import os; x = 2\n%s", cases[i][0]));
        assert_ends(result, format("%s %s", cases[i][1], killed_state()));
        assert_has(closing_line(result), cases[i][2]);
        assert_prints(executor, "print(globals().get('x'))",
                      profile_has(BUNDLED) ? "before" : "None");
    }
}

TEST(output_before_a_death_is_returned)
{
    /* A stock kernel sends from a thread, and what has not left it yet dies with it. */
    const char *code = profile_has(STOCK) ? "print('last words', flush=True)\n"
                                            "import time; time.sleep(1)\n" CRASH
                                          : "print('last words')\n" CRASH;
    assert_starts(output(run(start(NULL), code)), "last words\n");
}

TEST_ON(KERNEL, a_death_between_blocks_is_not_passed_over)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "import os, subprocess; x = 1\n"
                          "subprocess.Popen(f'until [ -e go ]; do sleep 0.01; done;"
                          " kill -9 {os.getpid()}; sleep 0.2; : > gone', shell=True);");
    /* The answer comes after the checkpoint has been taken. */
    if (profile_has(BUNDLED))
        query(executor, CELLKEEP_QUERY_VARIABLES, NULL);
    write_file("work/go", "");
    WAIT_FOR(exists("work/gone"), PATIENCE, "the kernel was not killed");
    const cellkeep_result *result = run(executor, "print('x' in dir())");
    assert_starts(output(result), profile_has(BUNDLED) ? "True\n" : "False\n");
    assert_has(closing_line(result), "SIGKILL");
    if (!profile_has(BUNDLED))
        assert_ends(result, "ok 0 lost");
    assert_prints(executor, "print(1)", "1");
}

TEST(a_language_that_cannot_run_is_unsupported)
{
    cellkeep_executor *executor = start(NULL);
    const cellkeep_result *result = run_in(executor, "COBOL", "DISPLAY 1");
    assert_ends(result, ending("unsupported 1"));
    assert_has(closing_line(result), "cobol");
    assert_false(cellkeep_executor_can_run(executor, "cobol"));
    const char *tags[] = {"Py", "python3", "PYTHON title=x"};
    for (size_t i = 0; i < COUNT(tags); i++) {
        assert_true(cellkeep_executor_can_run(executor, tags[i]));
        assert_printed(run_in(executor, tags[i], "print(1)"), "1");
    }
}

TEST(a_list_stops_at_its_first_failure_unless_told_to_go_on)
{
    cellkeep_executor *executor = start(NULL);
    const cellkeep_block *blocks[] = {new_block(NULL, "print(1)"), new_block(NULL, "1 / 0"),
                                      new_block("sh", "echo 3 | tee third")};
    cellkeep_result *results[COUNT(blocks)];
    for (int keep_going = 0; keep_going < 2; keep_going++) {
        assert_succeeds(cellkeep_executor_execute_all, executor, blocks, COUNT(blocks), keep_going,
                        results);
        assert_printed(keep_result(results[0]), "1");
        assert_ends(keep_result(results[1]), ending("error 1"));
        assert_int_equal(keep_result(results[2]) != NULL, keep_going);
        assert_int_equal(exists("work/third"), keep_going);
    }
}

TEST(code_never_reads_the_callers_stdin)
{
    AUTO_CLOSE int file = open(write_file("stdin", "the caller's\n"), O_RDONLY | O_CLOEXEC);
    assert_int_equal(dup2(file, STDIN_FILENO), STDIN_FILENO);
    cellkeep_executor *executor = start(NULL);
    assert_ends(run(executor, "input('age? ')"), ending("error 1"));
    assert_prints(executor, "import os, sys; print([sys.stdin.read(), os.read(0, 9)])",
                  "['', b'']");
    assert_printed(run_in(executor, "sh", "read v; echo \"[$v]\""), "[]");
    assert_int_equal(lseek(STDIN_FILENO, 0, SEEK_CUR), 0);
}

static void answer(cellkeep_event *event, void *executor)
{
    const char *prompt = cellkeep_event_text(event, NULL);
    if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_INPUT)
        cellkeep_executor_send_input(executor, text_equals(prompt, "name? ") ? "Zoë" : NULL, NULL);
}

TEST_ON(KERNEL, input_can_be_answered_when_allowed)
{
    cellkeep_executor *executor = start(SETTINGS("allow-input"));
    cellkeep_executor_set_handler(executor, answer, executor);
    assert_has(output(run(executor, "print(input('name? ').upper())")), "ZOË");
    assert_text(cellkeep_result_error_name(run(executor, "input('more? ')")), "EOFError");

    cellkeep_executor_set_handler(executor, NULL, NULL);
    assert_ends(run_past_deadline(executor, NULL, READY "input()", LONG_GRACE), "timeout 124 kept");
    assert_prints(executor, "print(1)", "1");
}
