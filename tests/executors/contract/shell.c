/* Shell blocks, and the files of command executors. */
#include "support/text.h"
#include "tests/harness/session.h"

TEST(shell_blocks_run_beside_the_kernel_with_their_true_exit_code)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "x = 1");
    const char *cases[][3] = {{"bash", "[[ -n $BASH ]] && echo hi > a.txt", "ok 0"},
                              {"sh", "exit 3", "error 3"},
                              {"Shell", "exit 137", "error 137"},
                              {"sh", "no-such-program", "error 127"},
                              {"bash", "kill -9 $$", "died 137"},
                              {"sh", "kill 0", "died 143"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        test_context("%s", cases[i][1]);
        const cellkeep_result *result =
            run_in(executor, cases[i][0], format("echo out\n%s", cases[i][1]));
        assert_ends(result, format("%s %s", cases[i][2], kept_state()));
        assert_starts(output(result), "out\n");
    }
    assert_prints(executor, "print(open('a.txt').read().strip(), 'x' in dir())",
                  profile_has(KERNEL) ? "hi True" : "hi False");
}

TEST(a_shell_block_has_the_sessions_python_and_folder)
{
    cellkeep_executor *executor = start(NULL);
    const char *code = "import os, sys; print(sys.prefix, sys.version, os.getcwd())";
    const char *wanted = output(run(executor, code));
    assert_text(output(run_in(executor, "sh", format("python -c '%s'", code))), wanted);
    assert_text(output(run_in(executor, "bash", format("python3 -c '%s'", code))), wanted);
    assert_printed(run_in(executor, "sh", format(": %s\necho long", repeat("x", 300000))), "long");
}

TEST(a_background_child_neither_holds_its_block_nor_mixes_with_the_next)
{
    cellkeep_executor *executor = start(NULL);
    assert_printed(
        run_in(executor, "sh",
               "(until [ -e go ]; do sleep 0.01; done; seq 100000; : > alive) & echo up"),
        "up");
    const char *next =
        output(run_in(executor, "sh", ": > go; until [ -e alive ]; do sleep 0.01; done; echo own"));
    assert_true(text_starts(next, "[earlier output, from the background]\n"));
    assert_true(text_ends(next, "\n[end of earlier output]\nown\n"));
}

TEST(files_in_the_work_directory_can_be_imported_and_break_no_start)
{
    const char *names[] = {"tempfile", "random",    "json",          "zmq",
                           "IPython",  "ipykernel", "sitecustomize", "ipykernel_launcher"};
    for (size_t i = 0; i < COUNT(names); i++)
        write_file(format("work/%s.py", names[i]), "raise SystemExit(9)");
    write_file("work/mine.py", "v = 3");
    cellkeep_executor *executor = start(NULL);
    assert_prints(executor, "import mine; print(mine.v)", "3");
    assert_succeeds(cellkeep_executor_restart, executor);
    assert_prints(executor, "import mine; print(mine.v)", "3");
}

TEST_ON(COMMAND, a_filename_header_names_a_file_inside_the_work_directory)
{
    cellkeep_executor *executor = start(NULL);
    const cellkeep_result *result = run(executor, "# filename: pkg/helper.py\nv = 8");
    assert_text(cellkeep_result_code_file(result), in_scratch("work/pkg/helper.py"));
    assert_prints(executor, "from pkg.helper import v; print(v)", "8");
    assert_prints(executor, "# filename: -c it's $HOME.py\r\nprint('odd')\r\n", "odd");
    assert_true(exists("work/-c it's $HOME.py"));

    const char *escapes[] = {"../escape.py", "pkg/../../escape.py", in_scratch("escape.py")};
    for (size_t i = 0; i < COUNT(escapes); i++) {
        result = run(executor, format("# filename: %s\nprint('RAN' * 2)", escapes[i]));
        assert_ends(result, "error 1 none");
        assert_lacks(output(result), "RANRAN");
        assert_false(exists("escape.py"));
    }
}

TEST_ON(COMMAND, code_files_are_deleted_unless_they_are_to_be_kept)
{
    assert_prints(start(NULL), "print(1)", "1");
    assert_text(list_folder("work"), "");
    const cellkeep_result *result = run(start(SETTINGS("keep-code")), "print(2)");
    assert_has(read_file(cellkeep_result_code_file(result)), "print(2)");
    assert_null(cellkeep_result_changed_file(result, 0));
}
