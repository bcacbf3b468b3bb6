import gc
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cellkeep
import pytest
from cellkeep import Block, Executor

FOREVER = "import time\nprint('begun', flush=True)\ntime.sleep(600)"


@pytest.fixture
def executor():
    with Executor() as started:
        yield started


def python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def exists(pid):
    return Path(f"/proc/{pid}").exists()


def test_a_result_has_every_field(executor):
    executor.run("x = 21")
    result = executor.run(
        "from IPython.display import HTML\n"
        "print('é\\0'); open('made.txt', 'w').close(); display(HTML('<b>hi</b>')); x * 2"
    )
    assert (result.index, result.language, result.execution_count) == (2, "python", 2)
    assert (result.ok, result.status, result.exit_code, result.state) == (True, "ok", 0, "kept")
    assert result.output.startswith("é") and result.output.endswith("42\n")
    assert result.outputs[0] == {"output_type": "stream", "name": "stdout", "text": "é\0\n"}
    assert [path.read_text() for path in result.files] == ["<b>hi</b>"]
    assert (result.changed_files, result.changed_files_complete) == ([Path("made.txt")], True)
    assert (result.error, result.note, result.not_restored) == (None, None, [])
    assert result.duration_ms > 0 and not result.truncated
    assert json.loads(result.to_json())["changed_files"] == ["made.txt"]
    assert pickle.loads(pickle.dumps(result)) == result


def test_failures_are_results(executor):
    executor.run("x = 1")
    failed = executor.run("{}['key']")
    assert (failed.ok, failed.status, failed.error) == (False, "error", ("KeyError", "'key'"))
    late = executor.run(FOREVER, timeout=1)
    assert (late.status, late.exit_code, late.state) == ("timeout", 124, "kept")
    assert late.output.startswith("begun\n") and late.note in late.output
    dead = executor.run("x = 2; import os; os.abort()")
    assert (dead.status, dead.exit_code, dead.state) == ("died", 134, "restored")
    assert executor.run("x = 3; 1 / 0", atomic=True).state == "restored"
    assert executor.run(Block("x = 4; 1 / 0", atomic=True)).state == "restored"
    assert executor.run("exit 7", "bash").exit_code == 7
    assert executor.run("x", "cobol").status == "unsupported"
    assert executor.run("x").output == "1\n"


def test_the_kernel_is_this_interpreter_whatever_is_active(monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/nowhere")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    with Executor() as executor:
        assert executor.run("import sys; print(sys.prefix)").output == f"{sys.prefix}\n"
        assert executor.work_dir == Path.cwd()
        assert executor.describe()["checkpoints"]
        assert executor.can_run("Python3") and not executor.can_run("cobol")


def test_a_list_stops_at_a_failure_unless_told_to_keep_going():
    blocks = ["print(1)", Block("exit 3", "sh"), "print(2)"]
    with Executor(executor="command") as executor:
        assert [each.exit_code for each in executor.run_all(blocks)] == [0, 3]
        assert [each.exit_code for each in executor.run_all(blocks, keep_going=True)] == [0, 3, 0]
        with pytest.raises(cellkeep.InvalidError, match="UTF-8"):
            executor.run_all(["open('ran', 'w')", "'\ud800'"])
        assert not Path("ran").exists()
        with pytest.raises(TypeError, match="list of blocks"):
            executor.run_all("print(1)")
        with pytest.raises(TypeError, match="not bytes"):
            executor.run(b"print(1)")


def test_events_come_while_the_block_runs(executor):
    code = """
import os, sys, time
from IPython.display import HTML, clear_output
print("waiting", flush=True)
while not os.path.exists("go"): time.sleep(0.01)
print("warning", file=sys.stderr, flush=True)
clear_output()
display(HTML("a"), display_id="d").update(HTML("b"))
1 / 0
"""
    events = []
    for event in executor.stream(code):
        Path("go").touch()
        events.append(event)
    kinds = ["stdout", "stderr", "clear", "display", "update", "error", "done"]
    assert list(dict.fromkeys(event.type for event in events)) == kinds
    assert "".join(event.text for event in events if event.type == "stdout") == "waiting\n"
    update, error, done = events[-3:]
    assert (update.data["display_id"], update.files[0].read_text()) == ("d", "b")
    assert error.data["ename"] == done.result.error.name == "ZeroDivisionError"


def test_leaving_a_stream_cancels_its_block(executor):
    for _ in executor.stream(f"x = 5\n{FOREVER}"):
        with pytest.raises(cellkeep.BusyError):
            executor.run("1")
        break
    assert executor.last_result.status == "cancelled"
    assert executor.run("x").output == "5\n"


def test_stop_ends_a_stream_that_is_still_held(executor):
    events = executor.stream(FOREVER)
    next(events)
    executor.stop()
    assert list(events)[-1].result.status == "cancelled"


def test_input_is_answered_from_the_stream():
    with Executor(allow_input=True) as executor:
        for event in executor.stream("print('hello', input('Name? '))"):
            if event.type == "input":
                assert event.data["prompt"] == "Name? "
                executor.send_input("Zoë")
        assert event.result.output.endswith("hello Zoë\n")


@pytest.mark.parametrize("action", ["cancel", "stop"])
def test_another_thread_runs_and_can_end_the_block(executor, action):
    begun = threading.Event()

    def follow():
        for event in executor.stream(FOREVER):
            begun.set()
            last = event
        return last.result

    with ThreadPoolExecutor() as threads:
        future = threads.submit(follow)
        assert begun.wait(60)
        getattr(executor, action)()
        assert future.result(60).status == "cancelled"


def test_ctrl_c_stops_even_a_stubborn_block_and_the_next_one_runs():
    child = python("""
import cellkeep
STUBBORN = '''
import signal, time
signal.signal(signal.SIGINT, lambda *_: open("pipe", "w").close())
open("pipe", "w").close()
time.sleep(600)
'''
with cellkeep.Executor(grace=3) as executor:
    executor.run("x = 5")
    try:
        executor.run(STUBBORN)
    except KeyboardInterrupt:
        print("interrupted")
    print(executor.last_result.status, executor.last_result.state, executor.run("x").output)
""")
    os.mkfifo("pipe")
    for _ in range(2):  # The second arrives during the grace period.
        Path("pipe").read_text()
        child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60)[0] == "interrupted\ncancelled restored 5\n\n"


def test_ctrl_c_at_any_moment_leaves_the_executor_usable():
    moments = random.Random(1)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with Executor(executor="command") as executor:
            for _ in range(100):
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-5, 0.01))
                    executor.run("while echo stale; do :; done", "sh", timeout=5)
                assert executor.run("echo fresh", "sh").output == "fresh\n"
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_checkpoints_variables_and_restart(executor):
    executor.run("numbers = iter(range(5)); names = ['a', 'b']")
    executor.checkpoint("before ✓")
    executor.run("next(numbers); names.clear()")
    assert [each["label"] for each in executor.checkpoints()] == ["before ✓"]
    assert executor.rollback("before ✓") == []
    assert executor.run("next(numbers)").output == "0\n"
    listed = {each["name"]: each for each in executor.variables()["variables"]}
    assert (listed["names"]["type"], listed["names"]["length"]) == ("list", 2)
    executor.drop_checkpoint("before ✓")
    with pytest.raises(cellkeep.InvalidError, match="before ✓"):
        executor.rollback("before ✓")
    executor.restart()
    assert executor.variables() == {"variables": [], "omitted": 0}


def test_a_fork_is_independent(executor):
    executor.run("items = [1]")
    with executor.fork() as copy:
        assert copy.run("items.append(2); items").output == "[1, 2]\n"
        assert executor.run("items").output == "[1]\n"
        executor.stop()
        assert copy.run("items").output == "[1, 2]\n"


def test_a_seed_makes_a_forks_random_states_repeatable(executor):
    def draws(seed):
        with executor.fork(seed=seed) as copy:
            # NumPy is imported only after the fork.
            return copy.run(
                "import numpy; print(random.random(), numpy.random.rand())"
            ).output.split()

    executor.run("import random")
    first, again, other = draws(7), draws(7), draws(8)
    assert first == again
    assert first[0] == "0.32383276483316237"
    assert not set(first) & set(other)
    for seed in (-1, 2**32, 2**64):
        with pytest.raises(cellkeep.InvalidError, match="seed"):
            executor.fork(seed=seed)


def test_misuse_raises_what_says_so():
    executor = Executor(executor="command")
    with pytest.raises(cellkeep.NotStartedError, match="start"):
        executor.run("1")
    with pytest.raises(cellkeep.NotStartedError):
        print(executor.work_dir)
    for _ in range(2):
        with executor:
            executor.start()
            with pytest.raises(cellkeep.UnsupportedError):
                executor.checkpoint("a")
            with pytest.raises(cellkeep.InvalidError, match="timeout"):
                executor.run("1", timeout=-1)
            assert executor.run("print(1)").output == "1\n"
        executor.stop()
    with pytest.raises(cellkeep.UnavailableError, match="no-such-kernel"):
        Executor(kernel="no-such-kernel").start()


def test_an_executor_that_is_dropped_leaves_nothing():
    gc.collect()
    descriptors = set(os.listdir("/proc/self/fd"))
    executor = Executor(temporary_work_dir=True)
    executor.start()
    pid, folder = int(executor.run("import os; os.getpid()").output), executor.work_dir
    del executor
    assert not exists(pid) and not folder.exists()
    assert set(os.listdir("/proc/self/fd")) <= descriptors


def test_an_executor_left_running_has_ended_by_exit():
    child = python(
        "import cellkeep; executor = cellkeep.Executor(); executor.start()\n"
        "print(executor.run('import os; os.getpid()').output)"
    )
    assert not exists(int(child.communicate(timeout=60)[0]))
    assert child.returncode == 0


def test_a_forked_process_leaves_its_parents_executor_alone():
    child = python("""
import cellkeep, os, sys
with cellkeep.Pool(1, executor="command"), cellkeep.Executor() as executor:
    executor.run("x = 5")
    if os.fork() == 0:
        try:
            executor.run("x = 6")
        except cellkeep.Error as error:
            print("parent" in str(error))
        sys.exit(0)
    print(os.wait()[1], executor.run("x").output)
""")
    assert child.communicate(timeout=60)[0] == "True\n0 5\n\n"


def test_a_container(docker_image):
    with Executor(docker=True, image=docker_image, memory="1g", env={"A": "b=c"}) as executor:
        result = executor.run("import os; open('f', 'w').write(os.getcwd() + os.environ['A'])")
        assert (executor.work_dir / result.changed_files[0]).read_text() == "/workspaceb=c"
