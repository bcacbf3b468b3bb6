"""Executor(name=): an executor like any other, which a person can also reach."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import cellkeep
import pytest
from staging import BUILD
from suites import PATIENCE, wait_until

WAITS = "import time\nopen('began', 'w').close()\ntime.sleep(1000)"


@pytest.fixture(autouse=True)
def own_sessions(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLKEEP_SESSION_DIR", str(tmp_path / "sessions"))


def person(*arguments):
    command = [BUILD / "cellkeep", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE).stdout


def listed():
    return [json.loads(line)["name"] for line in person("session", "list", "--json").splitlines()]


def test_a_person_steps_in_and_the_program_is_told():
    with cellkeep.Executor(name="work", secret={"KEY": "a-long-secret"}) as executor:
        assert listed() == ["work"]
        executor.run("x = 1")
        executor.run("x = 2")
        person("session", "rollback", "work", "--step", "1")
        assert person("run", "--session", "work", "-c", "x += 10; print(x)") == "11\n"
        result = executor.run("print(x, end='')")
        assert result.output == f"11\n[cellkeep: {result.note}]\n"
        assert "rolled back from step 2 to step 1" in result.note
        assert 'ran step 3, "x += 10; print(x)"' in result.note
        assert executor.run("pass").note is None
        assert executor.get("__import__('os').environ['KEY']") == "a-long-secret"
        assert executor.export("report.py", clean=True).steps == [1, 3, 4, 5]

        person("session", "stop", "work")
        with pytest.raises(cellkeep.UnavailableError, match="stopped from outside"):
            executor.run("x")
        executor.start()
        assert executor.run("x").error.name == "NameError"
    assert listed() == []


def test_it_does_what_an_executor_does():
    def double(number: int) -> int:
        return 2 * number

    executor = cellkeep.Executor(name="work", tools={"double": double}, allow_input=True)
    with pytest.raises(cellkeep.NotStartedError):
        executor.run("1")
    with executor:
        assert executor.work_dir == Path.cwd()
        assert executor.can_run("bash") and not executor.can_run("cobol")
        executor.set("data", b"\0\1")
        assert executor.get("data") == b"\0\1"
        assert executor.run("print(double(21))").output == "42\n"
        assert "PermissionError" in person("run", "--session", "work", "--json", "-c", "double(1)")
        executor.set_tools({"fail": lambda: 1 / 0})
        assert executor.run("fail()").error.name == "ZeroDivisionError"

        events = []
        code = "display({'text/html': f'<b>{input()}</b>'}, raw=True)"
        for event in executor.stream(code):
            events.append(event)
            if event.type == "input":
                executor.send_input("typed")
        [display] = [event for event in events if event.type == "display"]
        assert display.files[0].read_text() == display.data["data"]["text/html"] == "<b>typed</b>"

        Path("in.txt").write_text("hello")
        executor.put_file("in.txt", "copy.txt")
        assert executor.get_file("copy.txt", "out.txt").read_text() == "hello"
        assert Path("copy.txt") in [file.path for file in executor.list_files()]
        with pytest.raises(cellkeep.InvalidError):
            executor.rollback("absent")
        with pytest.raises(cellkeep.InvalidError, match="already"):
            cellkeep.Executor(name="work").start()
        with pytest.raises(cellkeep.InvalidError, match="a session's name is"):
            cellkeep.Executor(name="-a/b").start()
        executor.save("saved")
        fork = executor.fork()
    with fork:
        assert listed() == [fork.describe()["name"]]
        assert fork.run("data += b'2'").note is None
    with cellkeep.Executor(name="work", resume="saved") as resumed:
        assert resumed.resumed
        assert resumed.get("data") == b"\0\1"


async def test_a_cancel_and_a_stop_end_a_block(appears):
    async with cellkeep.AsyncExecutor(name="work") as executor:
        task = asyncio.ensure_future(executor.run(WAITS))
        await appears("began")
        task.cancel()
        await asyncio.wait([task])
        assert executor.last_result.status == "cancelled"
        os.remove("began")
        task = asyncio.ensure_future(executor.run(WAITS))
        await appears("began")
    assert (await task).status == "cancelled"
    assert listed() == []


def test_ctrl_c_leaves_it_usable():
    def press():
        wait_until(Path("began").exists)
        os.kill(os.getpid(), signal.SIGINT)

    with cellkeep.Executor(name="work") as executor:
        threading.Thread(target=press).start()
        with pytest.raises(KeyboardInterrupt):
            executor.run(f"x = 1\n{WAITS}")
        assert executor.get("x") == 1


def test_its_sessions_end_with_a_program_that_is_killed():
    code = "import cellkeep; e = cellkeep.Executor(name='work'); e.start(); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code], **pipes) as program:
        program.stdout.readline()
        person("session", "fork", "work", "mine")
        assert listed() == ["mine", "work"]
        program.kill()
    wait_until(lambda: listed() == [])
