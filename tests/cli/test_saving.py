"""session save, --resume, and named sessions with --state-dir."""

import os
import signal
import subprocess

import pytest
from suites import wait_until

STORE = ("--state-dir", "state", "--temporary-work-dir")
SECRET = 'hunter2-"quoted"'
SMALL_DISK = 'mount -t tmpfs -o size=1m tmpfs disk && exec "$@"'


def run(command, code, name="s"):
    return command.json("run", "--session", name, "-c", code)[0]


def status(command):
    return command.json("session", "list")[0]


def test_the_record_goes_with_the_file_and_has_no_secret(command):
    command("session", "start", "s", "--env", f"KEY={SECRET}")
    run(command, "import os, socket; x, s = 7, socket.socket(); print(os.environ['KEY'])")
    (command.folder / "mine").write_text("mine")
    said = command("session", "save", "s", "a.cellkeep").stdout
    assert said.startswith("Saved 4 variables to ") and "Not in the portable part: s (" in said
    said = command("session", "save", "s", "a.cellkeep", "--portable").stdout
    assert said.startswith("Saved 3 variables to ") and "Not saved: s (cannot pickle" in said
    assert command.json("session", "save", "s", "a.cellkeep", "--with-work-dir")[0]["files"] == 1
    unpack = ["zstd", "-dc", command.folder / "a.cellkeep"]
    assert b"hunter2" not in subprocess.check_output(unpack)

    flags = ("--resume", "a.cellkeep", "--temporary-work-dir", "--env", f"KEY={SECRET}")
    assert "Not restored: s (" in command("session", "start", "t", "--portable", *flags).stdout
    result = run(command, "x, open('mine').read()", "t")
    assert result["output"].startswith("(7, 'mine')") and result["index"] == 2
    command("session", "export", "t", "t.ipynb")
    first, remark, second = command.notebook("t.ipynb").cells
    assert (
        first.outputs[0].text == "$KEY\n" and "Resumed" in remark.source and "x," in second.source
    )
    assert command("run", *flags, "-c", "x").stdout.startswith("7\n")
    assert "cannot resume" in command.refuses("run", "--resume", "mine", "-c", "1")


def test_an_idle_session_is_saved_and_the_next_call_resumes_it(command):
    command("session", "start", "s", *STORE, "--idle-timeout", "1")
    run(command, "x = [1]; open('f', 'w').write('file')")
    wait_until(lambda: status(command)["status"] == "saved")
    result = run(command, "x, open('f').read()")
    assert result["output"].startswith("([1], 'file')") and "Resumed the session" in result["note"]


@pytest.mark.parametrize("how", ["stop", "signal"])
def test_a_stop_ends_the_block_and_saves(command, how):
    pid = command.json("session", "start", "s", *STORE[:2])[0]["pid"]
    running = command.spawn("run", "--session", "s", "-c", "x = 5\n" + command.gate("never"))
    command.reached("never")
    if how == "stop":
        assert "Saved 3 variables" in command("session", "stop", "s").stderr
    else:
        os.kill(pid, signal.SIGTERM)
    running.wait()
    wait_until((command.folder / "state/local/s.cellkeep").exists)
    assert (command.folder / "state/local").stat().st_mode & 0o777 == 0o700
    assert "Resumed" in command("session", "start", "s", *STORE[:2]).stdout
    assert run(command, "x")["output"].startswith("5\n")


def test_a_file_that_is_cut_short_is_set_aside(command):
    flags = (*STORE, "--executor", "command")
    command("session", "start", "s", *flags)
    run(command, "import os; open('noise', 'wb').write(os.urandom(200_000))")
    command("session", "stop", "s")
    os.truncate(command.folder / "state/local/s.cellkeep", 1000)
    assert "it is cut short" in command.refuses("session", "start", "s", *flags)
    assert os.listdir(command.folder / "state/local") == ["s.cellkeep.refused"]
    assert "need --state-dir" in command.refuses("mcp", "--state-quota", "1g")


def test_a_kill_during_a_save_leaves_the_earlier_file(command):
    pid = command.json("session", "start", "s")[0]["pid"]
    command("session", "save", "s", "a")
    earlier = (command.folder / "a").read_bytes()
    spin = "open('in.reached', 'w')\n        while True: pass"
    run(command, f"class Slow:\n    def __reduce__(self):\n        {spin}\nslow = Slow()")
    saving = command.spawn("session", "save", "s", "a")
    command.reached("in")
    os.kill(pid, signal.SIGKILL)
    assert saving.wait() != 0
    assert sorted(os.listdir(command.folder)) == ["a", "in.reached"]
    assert (command.folder / "a").read_bytes() == earlier


def test_a_full_disk_leaves_the_earlier_file_and_the_session(command):
    (command.folder / "disk").mkdir()
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", SMALL_DISK, "sh"]
    script = """
        "$0" session start s && "$0" run --session s -c 'x = 1' && "$0" session save s disk/a
        "$0" run --session s -c 'import os; x = os.urandom(5_000_000)'
        "$0" session save s disk/a; "$0" run --session s -c 'len(x)'; "$0" session stop s
        "$0" run --resume disk/a -c 'x + 41'"""
    options = {"cwd": command.folder, "env": command.env, "capture_output": True, "text": True}
    if subprocess.run([*inside, "true"], **options).returncode:
        pytest.skip("this user cannot mount a file system in a namespace")
    done = subprocess.run([*inside, "sh", "-c", script, command.program], **options)
    assert "disk/a: No space left on device" in done.stderr
    assert {"5000000", "42"} <= set(done.stdout.splitlines())
