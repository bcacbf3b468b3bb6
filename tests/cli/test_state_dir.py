"""No save leaves a named session's user with less than they had."""

import os
import re
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from small_disk import small_disk
from suites import PATIENCE, wait_until

STORE = ("--state-dir", "state", "--temporary-work-dir")
FILES_ONLY = (*STORE, "--executor", "command")
# Written by release ed9c093, from `x = 42` and a file f.
RELEASED = Path(__file__).with_name("state_v1")


@pytest.fixture
def files(command):
    return command.folder / "state/local"


def run(command, code, name="s", **options):
    return command.json("run", "--session", name, "-c", code, **options)[0]["output"]


def start(command, *flags, name="s"):
    """Returns the server's process."""
    return psutil.Process(command.json("session", "start", name, *flags)[0]["pid"])


def end(process, number=signal.SIGTERM):
    process.send_signal(number)
    wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)


def save(command, code, *flags, name="s"):
    start(command, *flags, name=name)
    run(command, code, name)
    return command("session", "stop", name).stderr


def value_in(command, path, code):
    return command("run", "--resume", path, "--temporary-work-dir", "-c", code).stdout.split()[0]


def kept_in(said):
    return re.search(r"/\S+\.kept-\d+\.cellkeep", said)[0]


def test_a_kernel_lost_while_idle_leaves_the_earlier_save(command, files):
    save(command, "x = 42", *STORE)
    start(command, *STORE, "--checkpoints=off")
    end(psutil.Process(int(run(command, "import os; os.getpid()").split()[0])), signal.SIGKILL)
    kept = kept_in(command("session", "stop", "s").stderr)
    assert kept in command("session", "start", "s", *STORE).stderr
    assert kept in command("session", "list").stdout
    command("session", "stop", "s")
    assert "Resumed" in command("session", "start", "s", *STORE, "--resume", kept).stdout
    assert run(command, "x").startswith("42")


@pytest.mark.parametrize("flags", [STORE, ()], ids=["given", "default"])
def test_a_partial_resume_leaves_the_earlier_save(command, tmp_path, flags):
    module = tmp_path / "rare.py"
    module.write_text("class Thing: size = 42")
    process = start(command, *flags)
    run(command, f"import sys; sys.path.append('{tmp_path}'); import rare; thing = rare.Thing()")
    end(process)
    module.rename(tmp_path / "away")
    assert "Not restored" in command("session", "start", "s", "--portable", *flags).stdout
    kept = kept_in(command("session", "stop", "s").stderr)
    (tmp_path / "away").rename(module)
    assert value_in(command, kept, "thing.size") == "42"


def test_only_a_value_that_can_no_longer_be_saved_keeps_a_generation(command, files):
    save(command, "x, y, never = 42, 1, (n for n in [])", *STORE)
    save(command, "del y; never = (n for n in [])", *STORE)
    assert os.listdir(files) == ["s.cellkeep"]
    kept = kept_in(save(command, "x = (n for n in [])", *STORE))
    assert value_in(command, kept, "x") == "42"


def test_a_save_is_kept_if_only_its_image_has_a_value(command, files):
    save(command, "numbers = (n for n in [42])", *STORE)
    kept = kept_in(save(command, "pass", "--portable", *STORE))
    assert value_in(command, kept, "next(numbers)") == "42"


def test_a_resume_that_fails_for_now_leaves_the_file(command, files):
    crash = f"import os; os.path.exists('{command.folder}/crash') and os.abort()"
    save(
        command, f"class A:\n  def __reduce__(s): return exec, ({crash!r},)\na, x = A(), 42", *STORE
    )
    (command.folder / "crash").touch()
    refusal = command("session", "start", "s", "--portable", *STORE, code=126).stderr
    assert "stays for the next try" in refusal
    assert os.listdir(files) == ["s.cellkeep"]
    (command.folder / "crash").unlink()
    start(command, *STORE)
    assert run(command, "x").startswith("42")


def test_nothing_that_is_set_aside_is_overwritten(command, files):
    files.mkdir(parents=True)
    for text in ("first", "second"):
        (files / "s.cellkeep").write_text(text)
        aside = re.search(r"is now (\S+),", command.refuses("session", "start", "s", *FILES_ONLY))
        assert Path(aside[1]).read_text() == text
    assert sorted(file.read_text() for file in files.iterdir()) == ["first", "second"]


def test_a_stop_on_a_full_disk_keeps_the_session(command, tmp_path_factory):
    with small_disk(tmp_path_factory.mktemp("disk")) as disk:
        flags = ("--state-dir", disk.path / "state", "--portable")
        start(command, *flags)
        run(command, "x = 42")
        with disk.full():
            said = command.refuses("session", "stop", "s", code=1)
        assert "No space left on device" in said and "still open" in said
        command("session", "stop", "s")
        process = start(command, *flags)
        assert run(command, "x += 1; x").startswith("43")
        with disk.full():
            end(process)
        assert "was not saved" in command("session", "start", "s", *flags).stderr
        assert run(command, "x").startswith("42")
        command("session", "stop", "s")


def test_a_save_that_passes_the_quota_removes_nothing(command, files):
    flags = (*FILES_ONLY, "--state-quota", "300k")
    noise = "import os; open('noise', 'wb').write(os.urandom(200_000))"
    save(command, noise, *flags)
    start(command, *flags, name="t")
    run(command, noise, "t")
    assert "bytes allowed" in command.refuses("session", "stop", "t", code=1)
    command("session", "stop", "t", "--discard")
    assert os.listdir(files) == ["s.cellkeep"]


def test_a_huge_sparse_file_does_not_hold_up_a_stop(command):
    make = "for name, size in ('huge', 2**40), ('small', 2**20): open(name, 'w').truncate(size)"
    said = save(command, make, *FILES_ONLY)
    assert "1 file" in said and "huge (it is a sparse file" in said


def test_expiry_is_told_and_spares_what_the_store_did_not_write(command, files):
    save(command, "1", *FILES_ONLY)
    shutil.copy(files / "s.cellkeep", files / "copy.cellkeep")
    shutil.copy(files / "s.cellkeep", files / "s.cellkeep.old")
    (files / "mine.cellkeep").write_text("mine")
    for file in files.iterdir():
        os.utime(file, (0, 0))
    for name in ("t", "s"):
        assert "s.cellkeep has expired" in command("session", "start", name, *FILES_ONLY).stderr
    left = {name for name in os.listdir(files) if not name.startswith(".")}
    assert left == {"copy.cellkeep", "s.cellkeep.old", "mine.cellkeep"}


def test_a_session_is_open_in_one_server_at_a_time(command, tmp_path):
    other = {"env": command.env | {"CELLKEEP_SESSION_DIR": str(tmp_path / "other")}}
    start(command, *STORE)
    assert "another server" in command("session", "start", "s", *STORE, code=126, **other).stderr
    command("session", "start", "t", *STORE, **other)
    try:
        assert "another server" in command("session", "fork", "s", "t", code=126).stderr
    finally:
        command("session", "stop", "t", **other)


def test_saves_run_side_by_side_and_a_name_is_taken_until_its_save_ends(command):
    process = start(command, *STORE[:2])
    wait = "import os, uuid; open(f'{uuid.uuid4()}.in', 'w')\n    while not os.path.exists('go'): 0"
    run(command, f"class A:\n  def __reduce__(s):\n    {wait}\n    return int, (42,)\nx = A()")
    command("session", "fork", "s", "t")
    process.terminate()
    wait_until(lambda: len(list(command.folder.glob("*.in"))) >= 2)
    assert [each["status"] for each in command.json("session", "list")] == ["stopping"] * 2
    starting = command.spawn("session", "start", "s", *STORE[:2])
    command.open_gate("go")
    assert starting.wait(PATIENCE) == 0
    assert run(command, "type(x) is A").startswith("True")


def test_by_default_only_a_stop_ends_a_session(command, tmp_path):
    start(command, "--sandbox", "--idle-timeout=1")
    run(command, "x = 42; open('f', 'w').write('file')")
    wait_until(lambda: command.json("session", "list")[0]["status"] == "saved")
    (saved,) = (tmp_path / "state").rglob("s.cellkeep")
    assert saved.parent.parent.stat().st_mode & 0o777 == 0o700
    assert run(command, "x, open('f').read()").startswith("(42, 'file')")
    command("session", "stop", "s")
    assert "Resumed" not in command("session", "start", "s", "--sandbox").stdout


def test_a_save_replaces_only_a_saved_session(command):
    start(command, "--executor", "command")
    (command.folder / "data.csv").write_text("a\n1\n")
    assert "no saved session" in command.refuses("session", "save", "s", "data.csv")
    assert (command.folder / "data.csv").read_text() == "a\n1\n"
    (command.folder / "empty").touch()
    for _ in range(2):
        command("session", "save", "s", "empty")


def test_a_save_is_flushed_before_the_earlier_one_goes(command, tmp_path):
    save(command, "1", *FILES_ONLY)
    trace = tmp_path / "trace"
    strace = ["strace", "-fy", "-o", trace, "-e", "trace=fsync,/^rename", command.program]
    with psutil.Popen(
        [*strace, "session", "start", "s", *FILES_ONLY], cwd=command.folder, env=command.env
    ):
        wait_until(lambda: [s for s in command.json("session", "list") if s["status"] == "idle"])
        command("session", "stop", "s")
    order = r'fsync\(\d+<\S*\.cellkeep\.new>.*rename[^\n]*/s\.cellkeep".*fsync\(\d+<\S*/local>'
    assert re.search(order, trace.read_text(), re.S), trace.read_text()


def test_a_state_directory_of_an_earlier_release_opens_whole(command, files):
    shutil.copytree(RELEASED, command.folder / "state")
    (command.folder / "state").chmod(0o700)
    started = command("session", "start", "s", *STORE)
    assert "was not saved when it last ended" in started.stderr
    assert run(command, "x, open('f').read()").startswith("(42, 'file')")
    command("session", "export", "s", "s.ipynb")
    assert command.notebook("s.ipynb").cells[0].source.startswith("x = 42")
    command("session", "stop", "s")
    assert sorted(os.listdir(files)) == ["s.cellkeep", "t.cellkeep.refused"]
