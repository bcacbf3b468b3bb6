import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from suites import wait_until

NOBODY = 65534
QUICK = ("--executor", "command")
IN_S = ("run", "--session", "s")


def start(command, *flags):
    return command.json("session", "start", "s", *flags)[0]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_state_lasts_until_restart_and_nothing_outlasts_stop(command):
    server = start(command)["pid"]
    command(*IN_S, "-c", "rows = [1, 2]")
    assert command(*IN_S, "-", input="```json\n1\n```\n```py\nrows\n```").stdout == "[1, 2]\n"
    [status] = command.json("session", "list")
    assert (status["name"], status["status"], status["blocks"]) == ("s", "idle", 2)
    assert command("session", "list").stdout.split("\n")[1].split()[:3] == ["s", "idle", "python"]
    [variable] = command.json("session", "vars", "s")[0]["variables"]
    assert (variable["name"], variable["length"]) == ("rows", 2)
    assert command("session", "vars", "s").stdout.split("\n")[1].split()[:2] == ["rows", "list"]

    command("session", "restart", "s")
    assert "NameError" in command(*IN_S, "-c", "rows", code=1).stdout
    kernel = int(command(*IN_S, "-c", "import os; os.getpid()").stdout)
    assert command.json("session", "stop", "s") == [{"name": "s", "stopped": True}]
    assert not is_alive(kernel)
    assert list(command.sessions.iterdir()) == []
    wait_until(lambda: not is_alive(server))
    assert "is gone" in command.refuses(*IN_S, "-c", "1", code=126)


def test_checkpoints_forks_and_export(command):
    start(command)
    command(*IN_S, "-c", "n = 1; handle = display('old', display_id=True)")
    command("session", "checkpoint", "s", "one")
    command(*IN_S, "-c", "n = 2")
    assert command.json("session", "fork", "s", "t")[0]["name"] == "t"
    assert "already" in command.refuses("session", "fork", "s", "t")
    assert command("session", "rollback", "s", "one").stdout == "Rolled back to one.\n"
    assert command(*IN_S, "-c", "n").stdout == "1\n"
    assert "one" in command("session", "checkpoints", "s").stdout
    command("session", "drop", "s", "one")
    assert "one" in command.refuses("session", "rollback", "s", "one")
    command("session", "export", "s", "s.ipynb")
    assert "rolled back" in command.notebook("s.ipynb").cells[2].source

    command("session", "stop", "s")
    code = "handle.update('new'); print('x' * 10**6 * n)"
    command("run", "--session", "t", "-c", code)
    assert command.json("session", "export", "t", "t.ipynb")[0]["cells"] == 3
    first, second, third = command.notebook("t.ipynb").cells
    assert first.outputs[0].data["text/plain"] == "'new'"
    assert (second.source, third.source) == ("n = 2", code)
    assert third.outputs[0].text == "x" * 2_000_000 + "\n"


def test_a_call_has_its_own_timeout_atomicity_and_input(command):
    start(command)
    assert command.json(*IN_S, "--timeout=0.2", "-c", "while True: n = 1", code=124)
    assert command.json(*IN_S, "--atomic", "-c", "n = 2; 1 / 0", code=1)[0]["state"] == "restored"
    [result] = command.json(*IN_S, "-c", "input()", input="mine\n", code=1)
    assert result["error"]["name"] == "EOFError"
    asked = command(*IN_S, "--allow-input", "-c", "input() + str(n)", input="mine\n")
    assert asked.stdout.endswith("'mine1'\n")
    assert "--docker does not go with --session" in command.refuses(*IN_S, "--docker", "-c", "1")


def test_callers_are_served_a_whole_run_at_a_time(command):
    start(command)
    first = command.spawn(*IN_S, "-c", "log = []\n" + command.gate("g"), "-c", "log.append(0)")
    command.reached("g")
    waiting = []
    for number in (1, 2, 3):
        waiting.append(command.spawn(*IN_S, "-c", f"log.append({number})"))
        assert "waiting until it is free" in waiting[-1].stderr.readline()
    [status] = command.json("session", "list")
    assert (status["status"], status["waiting"]) == ("busy", 3)
    waiting[1].send_signal(signal.SIGINT)
    assert waiting.pop(1).wait() == 130
    command.open_gate("g")
    assert [process.wait() for process in (first, *waiting)] == [0, 0, 0]
    assert command(*IN_S, "-c", "log").stdout == "[0, 1, 3]\n"


@pytest.mark.parametrize(("how", "code"), [("kill", -9), ("ctrl-c", 130), ("interrupt", 125)])
def test_a_block_is_cancelled_and_the_state_kept(command, how, code):
    start(command, "--timeout", "0")
    caller = command.spawn(*IN_S, "-c", "n = 7\n" + command.gate("never"))
    command.reached("never")
    if how == "interrupt":
        assert command.json("session", "interrupt", "s")[0]["interrupted"]
    else:
        caller.send_signal(signal.SIGKILL if how == "kill" else signal.SIGINT)
    assert caller.wait() == code
    assert command(*IN_S, "-c", "n").stdout == "7\n"
    assert not command.json("session", "interrupt", "s")[0]["interrupted"]


def test_a_suspended_caller_holds_up_no_deadline(command):
    start(command)
    flood = command.gate("g") + "while True: print('x' * 9999)"
    terminal = command.terminal(*IN_S, "--timeout", "3", "-c", flood)
    command.reached("g")
    terminal.child.kill(signal.SIGSTOP)
    command.open_gate("g")
    wait_until(lambda: command.json("session", "list")[0]["status"] == "idle")
    command("session", "interrupt", "s")
    assert command(*IN_S, "-c", "1").stdout == "1\n"


def test_stop_answers_those_who_run_and_those_who_wait(command):
    start(command, *QUICK)
    running = command.spawn(*IN_S, "-c", command.gate("never"))
    command.reached("never")
    waiting = command.spawn(*IN_S, "-c", "1")
    waiting.stderr.readline()
    command("session", "stop", "s")
    assert (running.wait(), waiting.wait()) == (125, 126)
    assert "is gone" in waiting.stderr.read()


def test_an_idle_session_is_saved_but_a_busy_one_is_not(command):
    start(command, *QUICK, "--idle-timeout", "2")
    assert command(*IN_S, "-l", "sh", "-c", "sleep 2.5", "-c", "echo on").stdout == "on\n"
    wait_until(lambda: command.json("session", "list")[0]["status"] == "saved")
    assert "Resumed the session" in command.json(*IN_S, "-c", "1")[0]["note"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_session_is_gone_and_its_name_free(command, number):
    server = start(command, *QUICK)["pid"]
    child = int(command(*IN_S, "-l", "sh", "-c", "sleep 999 & echo $!").stdout)
    os.kill(server, number)
    wait_until(lambda: not is_alive(server) and not is_alive(child))
    assert "is gone" in command.refuses(*IN_S, "-c", "1", code=126)
    assert list(command.sessions.iterdir()) == []
    assert start(command, *QUICK)["pid"] != server


def test_a_start_that_fails_or_is_abandoned_leaves_no_session(command):
    assert "nope" in command("session", "start", "s", "--kernel", "nope", code=126).stderr
    starter = command.spawn("session", "start", "s", "--preload", command.gate("never"))
    command.reached("never")
    [status] = command.json("session", "list")
    assert status["status"] == "starting"
    starter.kill()
    wait_until(lambda: not is_alive(status["pid"]))
    assert list(command.sessions.iterdir()) == []


def test_one_of_several_starts_wins(command):
    starters = [command.spawn("session", "start", "s", *QUICK) for _ in range(6)]
    assert sorted(process.wait() for process in starters) == [0, 2, 2, 2, 2, 2]


def test_the_longest_name_works_in_a_deep_folder(command):
    command.sessions = command.sessions / ("d" * 150)
    command.env["CELLKEEP_SESSION_DIR"] = str(command.sessions)
    command("session", "start", "n" * 64, *QUICK)
    assert command("run", "--session", "n" * 64, "-c", "print(1)").stdout == "1\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "a word is missing"),
        (["open"], "not 'open'"),
        (["rollback", "s"], "either a checkpoint's label or --step"),
        (["start", "../s"], "a session's name"),
        (["start", "n" * 65], "a session's name"),
        (["start", "s", "--idle-timeout", "-1"], "--idle-timeout must be 0 or more"),
        (["start", "s", "--image", "x"], "add --docker"),
        (["export", "s", "notes.pdf"], "ends in .ipynb"),
    ],
)
def test_bad_usage(command, words, cause):
    assert cause in command.refuses("session", *words)


def test_other_protocols_and_noise_do_no_harm(command):
    start(command, *QUICK)

    def first_line(data):
        with socket.socket(socket.AF_UNIX) as peer:
            folder = os.open(command.sessions, os.O_RDONLY)
            peer.connect(f"/proc/self/fd/{folder}/s")
            os.close(folder)
            peer.sendall(data)
            return peer.makefile().readline()

    assert first_line(b"hello\n") == ""
    assert first_line(b'{"type": "execute", "size": -1}\n') == ""
    assert json.loads(first_line(b'{"type": "restart", "protocol": 99}\n'))["type"] == "error"
    assert json.loads(first_line(b'{"type": "status", "protocol": 99}\n'))["type"] == "done"
    assert command(*IN_S, "-c", "print(1)").stdout == "1\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_kept_out(command):
    probe = (
        "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1])\n"
        'try: s.sendall(b\'{"type": "status"}\\n\'); print(len(s.recv(99)))\n'
        "except ConnectionError: print(0)"
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as public:
        os.chmod(public, 0o755)
        command.program, program = shutil.copy(command.program, public), command.program
        folder = Path(public, "sessions")
        env = command.env | {"CELLKEEP_SESSION_DIR": str(folder)}
        command("session", "start", "s", *QUICK, env=env)

        def reply_size(user):
            argv = ["/usr/bin/python3", "-c", probe, folder / "s"]
            return int(subprocess.check_output(argv, user=user, cwd="/"))

        try:
            other = {"env": env, "user": NOBODY, "cwd": "/", "code": 126}
            assert "Permission denied" in command.refuses(*IN_S, "-c", "1", **other)
            folder.chmod(0o755)
            (folder / "s").chmod(0o777)
            assert "yours alone" in command.refuses(*IN_S, "-c", "1", **other)
            assert reply_size(0) > 0
            assert reply_size(NOBODY) == 0
        finally:
            folder.chmod(0o700)
            command("session", "stop", "s", env=env)
            command.program = program


def test_a_refused_checkpoint_or_fork_exits_with_1_and_the_status_says_why(command):
    assert start(command)["unprotected"] is None
    command(*IN_S, "-c", "import mmap; blocker = mmap.mmap(-1, 17 << 20)")
    assert "shared memory" in command.json("session", "list")[0]["unprotected"]
    for verb in ("checkpoint", "fork"):
        assert "shared memory" in command.refuses("session", verb, "s", "t", code=1)
        assert "gone" in command.refuses("session", verb, "absent", "t", code=126)


def test_a_work_directory_made_anew_from_outside(command):
    folder = command.folder / "project"
    start(command, "--work-dir", "project")
    shutil.rmtree(folder)
    folder.mkdir()
    command("session", "restart", "s")
    [result] = command.json(*IN_S, "-c", "open('new', 'w').close()")
    assert (folder / "new").exists() and result["changed_files"] == ["new"]


def test_a_fork_and_its_source_serve_side_by_side(command):
    start(command)
    command("session", "fork", "s", "t")
    running = command.spawn(*IN_S, "-c", command.gate("never"))
    command.reached("never")
    assert command("run", "--session", "t", "-c", "1").stdout == "1\n"
    statuses = [(each["name"], each["status"]) for each in command.json("session", "list")]
    assert statuses == [("s", "busy"), ("t", "idle")]
    command("session", "stop", "t")
    assert running.poll() is None
    assert [each.name for each in command.sessions.iterdir()] == ["s"]


def test_a_refused_fork_frees_its_name(command):
    start(command, *QUICK)
    for _ in range(2):
        assert "bundled" in command.refuses("session", "fork", "s", "t")
        assert [each.name for each in command.sessions.iterdir()] == ["s"]


def test_steps_are_listed_as_a_tree_and_returned_to(command):
    start(command)
    for code in ("n = 1", "n = 2  # \x1b[2J", "n = 3"):
        command(*IN_S, "-c", code)
    assert command("session", "rollback", "s", "--step", "1").stdout == (
        "Rolled back to step 1.\nA rollback to step 3 undoes this.\n"
    )
    assert command(*IN_S, "-c", "n").stdout == "1\n"
    listing = command("session", "history", "s").stdout
    assert [line[:4] for line in listing.split("\n")[1:6]] == [
        "0   ",
        "1   ",
        "  2 ",
        "  3 ",
        "4*  ",
    ]
    assert "\x1b" not in listing
    assert command.json("session", "history", "s")[0]["present"] == 4
    command("session", "fork", "s", "t", "--step", "2")
    assert command("run", "--session", "t", "-c", "n").stdout == "2\n"
    assert "either" in command("session", "rollback", "s", code=2).stderr
    assert "no step 9" in command("session", "rollback", "s", "--step", "9", code=2).stderr
