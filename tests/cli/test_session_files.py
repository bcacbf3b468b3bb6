"""session put, get and files, where the work directory is shared and where it is copied."""

from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from suites import PATIENCE, wait_until

QUICK = ("--executor", "command", "--temporary-work-dir")
BYTES = bytes(range(256)) * 5000


def start_unshared(command):
    command.program = str(Path(command.program).parent / "tests/cellkeep-unshared")
    return command.json("session", "start", "s", *QUICK, "--env=CELLKEEP_TEST_PLACE=unshared")[0]


@pytest.fixture(params=["host", "unshared"])
def status(request, command):
    if request.param == "unshared":
        return start_unshared(command)
    return command.json("session", "start", "s", *QUICK)[0]


def shell(command, code):
    return command.json("run", "--session", "s", "-l", "sh", "-c", code)[0]


def test_files_go_in_and_out_by_the_callers_paths(command, status):
    here = command.folder / "elsewhere"
    here.mkdir()
    (here / "é 1.bin").write_bytes(BYTES)
    assert command.json("session", "put", "s", "é 1.bin", cwd=here) == [
        {"name": "s", "path": "é 1.bin", "size": len(BYTES), "file": str(here / "é 1.bin")}
    ]
    done = command("session", "put", "s", "é 1.bin", "in/", cwd=here)
    assert done.stdout == "Put in/é 1.bin (1280000 bytes).\n"
    with (here / "é 1.bin").open("rb") as file:
        command("session", "put", "s", "/dev/stdin", "c", stdin=file, input=None)

    result = shell(command, "cat in/* c > out; rm é*")
    assert (result["changed_files"], result["deleted_files"]) == (["out"], ["é 1.bin"])
    assert command("session", "files", "s").stdout == (
        "   1280000  c\n    folder  in\n   1280000  in/é 1.bin\n   2560000  out\n"
    )
    [listing] = command.json("session", "files", "s", "in")
    assert listing["complete"] and [file["path"] for file in listing["files"]] == ["in/é 1.bin"]

    for words, made in [([], "out"), ([".."], "../out"), (["b"], "b")]:
        command("session", "get", "s", "out", *words, cwd=here)
        assert (here / made).read_bytes() == BYTES * 2


def test_refusals_name_the_cause_and_change_nothing(command, status):
    (command.folder / "mine").write_text("mine")
    shell(command, f"mkdir folder; ln -s {command.folder}/mine link; ln -s {command.folder} up")
    for words, cause in [
        (("put", "s", "missing"), "No such file"),
        (("put", "s", "."), "a folder"),
        (("put", "s", "/dev/stdin", "a"), "a pipe"),
        (("put", "s", "mine", "../a"), "not inside"),
        (("put", "s", "mine", "up/a"), "link"),
        (("get", "s", "missing", "mine"), "No such file"),
        (("get", "s", "folder", "mine"), "a folder"),
        (("get", "s", "link"), "link"),
        (("get", "s", "a", "-"), "stdout"),
        (("files", "s", ".."), "not inside"),
    ]:
        assert cause in command.refuses("session", *words), words
    assert {file.name: file.read_text() for file in command.folder.iterdir()} == {"mine": "mine"}


@contextmanager
def stalled(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_a_stalled_put_shows_progress_and_an_ended_one_leaves_nothing(command):
    status = start_unshared(command)
    work_dir = Path(status["work_dir"])
    below = psutil.Process(status["pid"]).children(recursive=True)
    [supervisor] = [each for each in below if each.cmdline()[1:2] == ["container"]]
    (command.folder / "a").write_bytes(BYTES)

    def is_now(state):
        wait_until(lambda: command.json("session", "list")[0]["status"] == state)

    with stalled(supervisor):
        terminal = command.terminal("session", "put", "s", "a")
        wait_until(lambda: terminal.lines()[0].startswith("cellkeep: putting a: "), terminal.lines)
        terminal.child.sendintr()
        assert terminal.finish() == 130
        assert terminal.lines() == ["cellkeep: putting a did not finish: it was cancelled"]
        killed = command.spawn("session", "put", "s", "a")
        is_now("busy")
        killed.kill()
        killed.wait(PATIENCE)
        is_now("idle")
    assert command.json("session", "files", "s")[0]["files"] == []
    assert list(work_dir.iterdir()) == []

    (work_dir / "b").write_bytes(BYTES)
    with stalled(supervisor):
        terminal = command.terminal("run", "--session", "s", "-l", "sh", "-c", "ls b")
        wait_until(lambda: "copying files in" in terminal.lines()[0], terminal.lines)
    assert (terminal.finish(), terminal.lines()) == (0, ["b"])
