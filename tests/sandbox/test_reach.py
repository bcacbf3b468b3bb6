"""What else code in a sandbox cannot reach. Each thing that it tries is of the test's making."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from suites import wait_until


def test_the_only_network_is_its_own_loopback(any_caller):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"""
print([name for _, name in socket.if_nameindex() if name == 'lo' or name.startswith(('e', 'w'))])
attempt(lambda: socket.create_connection({server.getsockname()}))
own = socket.create_server({server.getsockname()})
attempt(lambda: socket.create_connection(own.getsockname()))
"""
        assert any_caller.printed(code).split() == ["['lo']", "ECONNREFUSED", "ok"]


def test_the_callers_sockets_are_out_of_reach_even_in_a_folder_that_is_shown(any_caller):
    caller = any_caller
    (caller.home / "shown").mkdir()
    names = ("agent", "project/an agent", "shown/agent")
    paths = [*(str(caller.home / name) for name in names), f"\0{caller.root}"]
    with ExitStack() as stack:
        for path in paths:
            server = stack.enter_context(socket.socket(socket.AF_UNIX))
            server.bind(path)
            server.listen()
        tried = caller.attempt(f"*map(calling, {paths})", "--allow-read=../shown")
        assert tried == "ENOENT ECONNREFUSED ECONNREFUSED ECONNREFUSED"
        assert caller.attempt(f"calling('{paths[0]}')", f"--allow-write={paths[0]}") == "ok"


def test_no_other_process_or_descriptor_is_there(any_caller):
    with open(any_caller.write("secret")) as secret:
        code = f"""
attempt(lambda: os.kill({os.getpid()}, 0))
pids = [name for name in os.listdir('/proc') if name.isdigit()]
print(len(pids), os.popen('ls -l /proc/[0-9]*/fd/').read().count('secret'))
"""
        assert any_caller.printed(code, pass_fds=[secret.fileno()]) == "ESRCH\n2 0"


def test_the_callers_terminal_is_out_of_reach(caller):
    master, terminal = pty.openpty()
    name = os.ttyname(terminal)
    code = f"""
import os
for path in '/dev/tty', '{name}':
    try: os.open(path, os.O_RDWR)
    except OSError as error: print(error.errno)
print(any(map(os.isatty, range(100))))
"""
    words = ["setsid", "--ctty", "--wait", caller.program, "run", "--sandbox", "-c", code]
    with open(master), open(terminal):
        assert caller.execute(*words, stdin=terminal).stdout.split() == ["6", "2", "False"]


def test_calls_that_no_namespace_covers_are_refused(caller):
    code = """
import ctypes
keys = ctypes.CDLL('libkeyutils.so.1', use_errno=True)
own_thread = -1
print(keys.keyctl_get_keyring_ID(own_thread, 1), errno.errorcode[ctypes.get_errno()])
attempt(lambda: socket.socket(socket.AF_VSOCK))
"""
    assert caller.printed(code).split() == ["-1", "ENOSYS", "EAFNOSUPPORT"]


def test_variables_that_lead_nowhere_are_left_out(caller):
    models = caller.write("models/a").parent
    names = ["HTTPS_PROXY", "XDG_DATA_HOME", "TMPDIR", "PIP_CACHE_DIR", "HF_HOME"]
    caller.env |= dict.fromkeys(names[3:], str(models)) | dict.fromkeys(names[:2], "x")
    code = f"print(*[name for name in {names} if name in os.environ])"
    assert caller.printed(code) == ""
    assert caller.printed(code, "--env=HF_HOME") == "HF_HOME"
    assert caller.printed(code, f"--allow-read={models}") == "PIP_CACHE_DIR HF_HOME"
    caller.env["HF_HOME"] = str(caller.work / "yet-to-be-made")
    assert caller.printed(code) == "HF_HOME"


def test_what_code_is_given_acts_on_nothing_outside_and_is_in_no_command_line(caller):
    code = "import time; open('ready', 'w'); time.sleep(600)"
    words = [caller.program, "run", "--sandbox", "--work-dir=.", "--env=TOKEN", "-c", code]
    caller.env["TOKEN"] = "hush-hush"
    with subprocess.Popen(words, **caller.launch_options()) as client:
        try:
            wait_until((caller.work / "ready").exists)
            family = psutil.Process(client.pid).children(recursive=True)
            (bubblewrap,) = [each for each in family if each.name() == "bwrap"]
            assert bubblewrap.environ() == {}
            assert not any("hush-hush" in " ".join(each.cmdline()) for each in family)
        finally:
            client.send_signal(signal.SIGKILL)
    wait_until(lambda: not any((caller.root / "tmp").iterdir()))


@pytest.mark.parametrize("kernel", [[], ["--kernel=python3"]])
def test_a_kernel_on_ports_listens_inside_alone(caller, kernel):
    (result,) = caller.results("print(6 * 7)", flags=["--transport=tcp", *kernel])
    assert result["output"] == "42\n"


def is_first_of_its_namespace(pid):
    return re.search(r"^NSpid:.*\t1$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)


def test_a_sandbox_that_is_killed_is_made_anew_with_nothing_planted(caller):
    plant = "import os, time; open(os.path.expanduser('~/x'), 'w'); open('kept', 'w')\n"
    end = "open('planted', 'w'); time.sleep(600)"
    look = "import os; print(os.listdir(os.environ['HOME']), open('inits').read().split())"
    flags = ["--sandbox", "--work-dir=.", "--json", "--keep-going", "--init=echo a >> inits"]
    with caller.launch("run", *flags, "-c", plant + end, "-c", look) as client:
        wait_until((caller.work / "planted").exists)
        inside = psutil.Process(client.pid).children(recursive=True)
        next(each for each in inside if is_first_of_its_namespace(each.pid)).kill()
        died, after = map(json.loads, client.communicate()[0].splitlines())
    assert (died["status"], died["exit_code"], died["state"]) == ("died", 137, "lost")
    assert sorted(died["changed_files"]) == ["kept", "planted"]
    assert after["output"].endswith("['project'] ['a', 'a']\n")
