"""With a state directory, a session outlasts a kill."""

import os
import random
import shutil
import signal
import time
from contextlib import suppress

import psutil
import pytest
from suites import wait_until

STORE = ("--state-dir", "state", "--temporary-work-dir")
SETUP = "import itertools, os; numbers = itertools.count(); pending = (n for n in numbers)"
STEP = "n = next(pending); open('n', 'w').write(str(n));"


@pytest.fixture
def autosave(command):
    return command.folder / "state/local/.s.cellkeep.autosave"


def start(command, *flags):
    return command("session", "start", "s", *STORE, *flags).stderr


def run(command, code):
    return command.json("run", "--session", "s", "-c", code)[0]


def status(command):
    return command.json("session", "list")[0]


def await_autosave(command):
    wait_until(lambda: (now := status(command))["saved_blocks"] == now["blocks"])


def kill_all(command):
    server = psutil.Process(status(command)["pid"])
    family = [server, *server.children(recursive=True)]
    folder = os.path.dirname(status(command)["work_dir"])
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(number)
    wait_until(lambda: not command.json("session", "list"))
    shutil.rmtree(folder)  # As a reboot would.


@pytest.mark.parametrize("flags", [(), ("--sandbox",)], ids=["host", "sandbox"])
def test_it_comes_back_with_its_files_and_names_the_missing_block(command, flags):
    start(command, *flags)
    run(command, SETUP)
    command("session", "checkpoint", "s", "first")
    run(command, STEP)
    await_autosave(command)
    blocking = f"{STEP} open('begun', 'w'); import time; time.sleep(600)"
    command.spawn("run", "--session", "s", "-c", blocking)
    wait_until(lambda: os.path.exists(status(command)["work_dir"] + "/begun"))
    kill_all(command)
    assert "block 3 is missing" in start(command, *flags)
    assert run(command, "print(n, open('n').read(), os.listdir())")["output"].startswith(
        "0 0 ['n']"
    )
    command("session", "rollback", "s", "first")
    command("session", "stop", "s")
    assert os.listdir(command.folder / "state/local") == ["s.cellkeep"]


def test_kills_at_random_moments_leave_a_step_with_its_own_files(command):
    chance = random.Random(1)
    start(command)
    run(command, f"{SETUP}\n{STEP}")
    command("session", "stop", "s")
    start(command)
    for _ in range(6):
        for _ in range(chance.randint(1, 3)):
            run(command, STEP)
            time.sleep(chance.choice([0, 0.21, 0.25, 0.3, 0.5]))
        before = status(command)
        kill_all(command)
        said = start(command)
        blocks = status(command)["blocks"]
        assert before["saved_blocks"] <= blocks <= before["blocks"]
        assert ("missing" in said) == (blocks < before["blocks"])
        result = run(command, f"assert open('n').read() == str(n) == '{blocks - 1}'\n{STEP}")
        assert result["status"] == "ok", result["output"]
    command("session", "stop", "s")
    assert os.listdir(command.folder / "state/local") == ["s.cellkeep"]


def test_an_update_adds_only_what_has_changed(command, autosave):
    start(command)
    run(command, "import os; noise = bytearray(os.urandom(100_000_000))")
    await_autosave(command)
    size = autosave.stat().st_size
    run(command, "noise[5] = 7")
    await_autosave(command)
    assert size > 100_000_000 and autosave.stat().st_size - size < 15_000_000


def test_an_autosave_that_does_not_fit_is_kept_and_the_last_save_resumes(command, autosave):
    secret = ("--secret", "KEY=a-secret-value")
    start(command, *secret)
    run(command, "x = 1")
    command("session", "stop", "s")
    start(command, *secret)
    run(command, "x = 2")
    await_autosave(command)
    assert b"a-secret-value" not in autosave.read_bytes()
    kill_all(command)
    said = start(command)
    assert "a secret" in said and "s.kept-1.cellkeep" in said and "block 2 is missing" in said
    assert run(command, "x")["output"].startswith("1")
    kept = ("--resume", "state/local/s.kept-1.cellkeep", "--temporary-work-dir")
    assert command("run", *kept, *secret, "-c", "x").stdout.startswith("2")


def test_a_lost_kernel_does_not_empty_the_autosave(command):
    start(command, "--checkpoints", "off")
    run(command, "x = 42")
    await_autosave(command)
    assert (
        "are lost"
        in command("run", "--session", "s", "-c", "import os; os.abort()", code=134).stdout
    )
    await_autosave(command)
    command("session", "stop", "s")
    kept = ("--resume", "state/local/s.kept-1.cellkeep", "--temporary-work-dir")
    assert command("run", *kept, "-c", "x").stdout.startswith("42")


def test_a_session_that_can_have_no_autosave_says_why(command):
    start(command)
    run(command, "import zmq; socket = zmq.Context().socket(zmq.PAIR)")
    wait_until(lambda: "ZeroMQ" in (status(command)["autosave_failure"] or ""))
    assert status(command)["saved_blocks"] == 0


def test_a_fork_keeps_the_autosave_of_its_name_and_gets_its_own(command):
    start(command)
    run(command, "x = 1")
    await_autosave(command)
    kill_all(command)
    command("session", "start", "source", *STORE)
    command("run", "--session", "source", "-c", "x = 2")
    command("session", "fork", "source", "s")
    command("session", "stop", "source", "--discard")
    await_autosave(command)
    kill_all(command)
    assert "s.kept-1.cellkeep" in start(command)
    assert run(command, "x")["output"].startswith("2")
    kept = ("--resume", "state/local/s.kept-1.cellkeep", "--temporary-work-dir")
    assert command("run", *kept, "-c", "x").stdout.startswith("1")


def test_an_autosave_that_came_back_in_part_is_kept(command, tmp_path):
    start(command)
    made = run(command, f"import tempfile; print(tempfile.mkstemp(dir='{tmp_path}')[1])")["output"]
    await_autosave(command)
    kill_all(command)
    with open(made.strip(), "w") as file:
        file.write("another")
    assert "s.kept-1.cellkeep" in start(command)
