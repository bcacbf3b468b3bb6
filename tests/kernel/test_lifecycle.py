"""Starting, interrupting, killing and stopping."""

import gzip
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import zmq
from suites import PATIENCE, wait_until

from .harness import BLOCKER, Kernel, alive, new_connection_file, stat_fields

STUBBORN = "import signal, time; signal.signal(2, signal.SIG_IGN); print('in'); time.sleep(999)"


def test_hostile_file_names_and_no_home(launch, python, tmp_path, new_folder):
    for name in (*sys.stdlib_module_names, "IPython", "zmq", "jedi", "stack_data", "colorama"):
        (tmp_path / f"{name}.py").write_text("import os; os._exit(9)")
    (tmp_path / "mine.py").write_text("v = 3")
    home = new_folder()
    kernel = launch(python=python, env={"HOME": str(home), "PATH": os.environ["PATH"]})
    for _ in range(2):  # The second time in a fresh worker.
        assert kernel.text("import mine; mine.v") == "3"
        assert kernel.run("1 / 0").content["ename"] == "ZeroDivisionError"
        assert kernel.run("len?").content["payload"]
        assert kernel.run("%time 1").status == "ok"
        assert kernel.finish(kernel.client.complete("zi")).content["matches"][0] == "zip"
        assert "cellkeep_kernel" not in kernel.text("import sys; sys.path")
        kernel.run(BLOCKER)
        assert kernel.crash()["state"] == "lost"
    assert not home.exists()


@pytest.mark.skipif(os.getuid() != 0, reason="only root can take another user's id")
def test_a_user_with_no_name(python, package_copy, new_folder):
    folder = new_folder()
    connection_file = new_connection_file(folder)
    folder.parent.chmod(0o755)
    for path in (folder, connection_file):
        os.chown(path, 54321, 54321)
    kernel = Kernel([python, package_copy], connection_file, "/", user=54321, env={})
    try:
        assert kernel.text("%time x = 1\n!echo $x").endswith("1")
        assert kernel.finish(kernel.client.complete("zi")).content["matches"] == ["zip"]
        assert kernel.restore() == []
    finally:
        kernel.close()


def test_a_user_site_folder_made_later(launch, python, new_folder):
    kernel = launch(python=python, env={**os.environ, "PYTHONUSERBASE": str(new_folder())})
    if kernel.text("import site, os; site.ENABLE_USER_SITE") != "True":
        pytest.skip("this interpreter has no user site")
    assert kernel.run("import late").status == "error"
    write = "os.makedirs(site.USER_SITE); open(site.USER_SITE + '/late.py', 'w').write('v = 4')"
    assert kernel.text(f"{write}\nimport late; late.v") == "4"


@pytest.mark.parametrize(
    ("module", "source", "code", "said"),
    [
        ("zmq", "raise ImportError('no\\nzmq')", 78, "no zmq"),
        ("IPython", "raise ImportError('no IPython')", 78, "no IPython"),
        ("IPython", "import os; print('last words'); os._exit(3)", 3, "last words"),
    ],
)
def test_failure_to_start(package, new_folder, tmp_path, module, source, code, said):
    (tmp_path / f"{module}.py").write_text(source)
    done = subprocess.run(
        [sys.executable, "-B", package, "-f", new_connection_file(new_folder())],
        env={"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
        timeout=PATIENCE,
    )
    assert done.returncode == code
    assert said in done.stderr and done.stderr.count("\n") == 1


def test_a_worker_does_not_wait_for_a_front_that_has_died_unreaped(package):
    tie = (
        "import sys; from cellkeep_kernel.shared.system import die_with; die_with(int(sys.argv[1]))"
    )
    with subprocess.Popen(["true"]) as front:
        wait_until(lambda: not alive(front.pid))
        command = [sys.executable, "-B", "-c", tie, str(front.pid)]
        done = subprocess.run(
            command, cwd=package.parent, capture_output=True, check=False, timeout=PATIENCE
        )
    assert (done.returncode, done.stderr) == (1, b"")


def test_as_a_module_over_tcp(package, new_folder, tmp_path):
    connection_file = new_connection_file(new_folder(), "tcp")
    written = Path(connection_file).stat().st_mtime_ns
    command = [sys.executable, "-B", "-m", "cellkeep_kernel"]
    kernel = Kernel(command, connection_file, tmp_path, env={"PYTHONPATH": str(package.parent)})
    try:
        assert kernel.text("1 + 1") == "2"
        assert Path(connection_file).stat().st_mtime_ns == written
    finally:
        kernel.close()


def test_bad_messages_are_ignored(kernel):
    session, shell = kernel.client.session, kernel.client.shell_channel.socket
    frames = session.serialize(session.msg("execute_request", {"code": "n += 1"}))
    kernel.run("n = 0")
    shell.send_multipart([b"noise"])
    shell.send_multipart([frames[0], b"0" * 64, *frames[2:]])
    shell.send_multipart(frames)
    shell.send_multipart(frames)
    kernel.client.get_shell_msg(timeout=PATIENCE)
    assert kernel.text("n") == "1"
    assert kernel.finish(kernel.send("execute_request")).content["ename"] == "Invalid"
    assert kernel.finish(kernel.send("complete_request")).status == "error"


def test_interrupts(each_kernel):
    kernel = each_kernel
    kernel.run(
        "import asyncio, signal, subprocess\np = subprocess.Popen(['cat'], stdin=subprocess.PIPE)"
    )
    kernel.control("interrupt_request")  # While idle.
    assert not kernel.run("signal.signal(2, signal.SIG_IGN)").report["interrupted"]
    for code in ("while True: pass", "await asyncio.sleep(999)"):
        request = kernel.start_and_await_output(f"print('in')\n{code}")
        kernel.process.send_signal(signal.SIGINT)
        result = kernel.finish(request)
        assert result.content["ename"] == "KeyboardInterrupt"
        assert (result.report["interrupted"], result.report["state"]) == (True, "kept")
    assert (
        kernel.text("await asyncio.sleep(0); print(len(asyncio.all_tasks()), p.poll())") == "1 None"
    )


def test_an_early_interrupt_is_held(kernel):
    for _ in range(10):
        request = kernel.start("while True: pass")
        kernel.read_until(request, lambda content: content.get("execution_state") == "busy")
        kernel.control("interrupt_request")
        assert kernel.finish(request).content["ename"] == "KeyboardInterrupt"
        assert kernel.text("1") == "1"


def test_a_late_signal_spares_the_next_block(launch):
    kernel = launch("--checkpoints", "off")
    for _ in range(20):
        kernel.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: stat_fields(kernel.process.pid)[0] == "T")
        kernel.process.send_signal(signal.SIGINT)
        request = kernel.start("1")
        kernel.process.send_signal(signal.SIGCONT)
        result = kernel.finish(request)
        assert (result.status, result.report["interrupted"]) == ("ok", False)


def test_kill_and_heartbeat_while_busy(kernel):
    earlier = kernel.start("x = 7")
    kernel.finish(earlier)
    request = kernel.start_and_await_output("x = 8; print('in', end=''); sum(range(10**13))")
    with kernel.client.context.socket(zmq.REQ) as heartbeat:
        heartbeat.connect(kernel.client._make_url("hb"))
        heartbeat.send(b"ping")
        assert heartbeat.poll(PATIENCE * 1000) and heartbeat.recv() == b"ping"
    kernel.control("cellkeep_kill_request", msg_id=earlier)
    assert not kernel.client.shell_channel.socket.poll(100)
    kernel.control("cellkeep_kill_request", msg_id=request)
    result = kernel.finish(request)
    assert result.report.pop("memory_bytes") >= 0
    assert result.report == {
        "state": "restored",
        "interrupted": True,
        "died": {"signal": 9},
        "not_restored": [],
        "reason": None,
        "unprotected": None,
        "remedy": None,
    }
    assert (result.status, result.text, result.of_type("error")) == ("error", "in", [])
    assert kernel.text("import os; x, os.getpid()") == f"(7, {result.pids[0]})"


def test_shutdown_finishes_files(each_kernel):
    kernel = each_kernel
    kernel.ask("checkpoint", label="a")
    pids = kernel.run("""
import atexit, gzip, threading, time
plain = open('plain', 'w'); plain.write('text')
packed = gzip.open('packed', 'wt'); packed.write('more')
atexit.register(plain.write, ' at exit')
threading.Thread(target=time.sleep, args=[99]).start()""").pids
    assert kernel.control("shutdown_request", restart=False)["status"] == "ok"
    assert (kernel.work_dir / "plain").read_text() == "text at exit"
    assert gzip.decompress((kernel.work_dir / "packed").read_bytes()) == b"more"
    assert kernel.process.wait(PATIENCE) == 0
    wait_until(lambda: not any(map(alive, pids)))


def test_the_reply_to_a_shutdown_gets_out_among_signals(kernel):
    """The long id makes the reply take many writes."""
    request = kernel.client.session.msg("shutdown_request", {"restart": False})
    request["header"]["msg_id"] = "x" * (1 << 20)
    kernel.client.control_channel.send(request)
    while kernel.process.poll() is None:
        kernel.process.send_signal(signal.SIGCHLD)
        time.sleep(0.0005)
    assert kernel.client.get_control_msg(timeout=PATIENCE)["content"]["status"] == "ok"


@pytest.mark.parametrize("ending", ["kill", "shutdown"])
def test_nothing_outlives_the_front(kernel, ending):
    kernel.ask("checkpoint", label="a")
    kernel.restore()
    kernel.start_and_await_output(STUBBORN)
    (echo,) = (each for each in kernel.seen if each["msg_type"] == "execute_input")
    pids = echo["metadata"]["cellkeep"]["pids"]
    assert len(pids) == 3 and all(map(alive, pids))
    if ending == "kill":
        kernel.process.kill()
    else:
        kernel.control("shutdown_request")
    wait_until(lambda: not any(map(alive, [kernel.process.pid, *pids])))


def test_an_idle_front_sleeps(kernel):
    def wake_ups():
        return Path(f"/proc/{kernel.process.pid}/schedstat").read_text()

    def is_quiet():
        before = wake_ups()
        kernel.client.shell_channel.socket.poll(200)
        return wake_ups() == before

    kernel.run("print(1)")
    wait_until(is_quiet)
