"""What is printed between blocks comes with the next result, apart from that block's own."""

import time
from pathlib import Path

import cellkeep
import pytest

MARKED = "[earlier output, from the background]\n{}[end of earlier output]\n"
THREAD = """
import os, sys, threading, time
def later():
    while not os.path.exists("go"):
        time.sleep(0.01)
    {}
    sys.stdout.flush()
    open("done", "w").close()
threading.Thread(target=later).start()
"""
SHELL = "(until [ -e go ]; do sleep 0.01; done; {}; touch done) &"
KERNELS = [{}, {"kernel": "python3"}, {"sandbox": True}]


def let_it_print():
    Path("go").touch()
    while not Path("done").exists():
        time.sleep(0.01)


def first_with_earlier_output(executor, code="", language=None):
    """Between a process and the library there are buffers that nobody can wait for."""
    for _ in range(500):
        result = executor.run(code, language=language)
        if result.earlier_output:
            return result
        time.sleep(0.01)
    pytest.fail("no result had earlier output")


@pytest.mark.parametrize("options", KERNELS, ids=str)
def test_a_threads_output_comes_once_and_is_marked(options):
    with cellkeep.Executor(work_dir=".", **options) as executor:
        assert executor.run(THREAD.format("print('late')")).earlier_output is None
        let_it_print()
        result = executor.run("print('own')")
        assert result.earlier_output == "late\n"
        assert result.output == MARKED.format("late\n") + "own\n"
        assert [each["text"] for each in result.outputs] == ["own\n"]
        assert executor.run("print('next')").output == "next\n"


def test_what_the_kernel_still_holds_for_a_batch_is_not_the_next_blocks():
    with cellkeep.Executor(work_dir=".") as executor:
        executor.run(THREAD.format("print('first'); time.sleep(0.003); print('second')"))
        let_it_print()
        assert executor.run("print('own')").output == MARKED.format("first\nsecond\n") + "own\n"


def test_it_outlasts_a_query_and_a_value():
    with cellkeep.Executor() as executor:
        executor.run(THREAD.format("print('late')") + "x = 1")
        let_it_print()
        assert executor.variables() and executor.get("x") == 1
        assert executor.run("").earlier_output == "late\n"


def test_a_threads_display_is_saved_and_described():
    shown = "display({'image/svg+xml': '<svg/>', 'text/plain': 'a chart'}, raw=True)"
    with cellkeep.Executor(temporary_output_dir=True) as executor:
        executor.run(THREAD.format(shown))
        let_it_print()
        result = first_with_earlier_output(executor)
        [file] = result.files
        assert file.read_text() == "<svg/>" and file.name in result.earlier_output


@pytest.mark.parametrize("options", [{}, {"executor": "command"}, {"sandbox": True}], ids=str)
def test_a_shell_blocks_background_process_is_heard(options):
    with cellkeep.Executor(work_dir=".", **options) as executor:
        executor.run(SHELL.format("echo late >&2"), language="sh")
        let_it_print()
        result = first_with_earlier_output(executor, "echo own", "sh")
        assert result.output == MARKED.format("late\n") + "own\n"


def test_a_flood_never_waits_and_keeps_its_end_and_its_count():
    flood = "head -c 5000000 /dev/zero | tr '\\0' x; echo the end"
    with cellkeep.Executor() as executor:
        executor.run(SHELL.format(flood), language="sh")
        let_it_print()
        total, text = 0, ""
        while not text.endswith("the end\n"):
            text = first_with_earlier_output(executor).earlier_output
            if text.startswith("["):
                count, text = text.split("\n", 1)
                total += int(count[1:].split()[0])
            assert len(text) <= 8 * 1024 + 1
            total += text.count("x")
        assert total == 5_000_000


def test_the_output_of_init_and_preload_is_no_blocks():
    options = {"init": SHELL.format("echo daemon"), "preload": "print('preloaded')"}
    with cellkeep.Executor(**options) as executor:
        let_it_print()
        assert [executor.run("echo own", language="sh").output for _ in range(3)] == ["own\n"] * 3
