"""A kernel outlives a SIGTERM from outside. Code's own use of that signal works as ever."""

import os
import signal

import cellkeep
import pytest

TERMINATE_A_CHILD = """
import ctypes, multiprocessing, os
def stuck(ready):
    {}
    ready.send(1)
    while True:
        ctypes.PyDLL(None).pause()
ours, theirs = multiprocessing.Pipe()
child = multiprocessing.Process(target=stuck, args=[theirs])
child.start(); ours.recv(); child.terminate(); child.join()
child.exitcode
"""


@pytest.fixture(params=[{}, {"kernel": "python3"}], ids=["bundled", "stock"])
def executor(request):
    with cellkeep.Executor(**request.param) as executor:
        yield executor


@pytest.mark.parametrize("first", ["pass", "os.setsid()"])
def test_code_can_terminate_its_children(executor, first):
    assert executor.run(TERMINATE_A_CHILD.format(first)).output == "-15\n"


def test_code_can_terminate_itself(executor):
    result = executor.run("import os, time; os.kill(os.getpid(), 15); time.sleep(30)")
    assert (result.status, result.exit_code) == ("died", 143)


def test_codes_own_handler_gets_the_signal(executor):
    executor.run("import os, signal; got = []; signal.signal(15, lambda *_: got.append(1))")
    os.kill(int(executor.run("os.readlink('/proc/self')").output.strip("'\n")), signal.SIGTERM)
    assert executor.run("while not got: pass\ngot").output == "[1]\n"
