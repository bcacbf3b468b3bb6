"""systemd stops a service by sending SIGTERM to every one of its processes."""

import contextlib

import psutil
import pytest
from serving import finish, text_of
from suites import PATIENCE, wait_until

HOST = "--unsafe-run-on-host"
# As many servers and training loops do, while they run.
BORROW_THE_SIGNAL = """
import signal
signal.signal(signal.SIGTERM, signal.signal(signal.SIGTERM, print))
"""
WAIT_FOR_GO = """
import os, time
open("running", "w").close()
while not os.path.exists("go"):
    time.sleep(0.01)
x += 1
"""


def terminate_all(server):
    """The server comes last, so that nothing is saved before its kernel has had the signal."""
    top = psutil.Process(server.process.pid)
    for process in [*top.children(recursive=True), top]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()


@pytest.mark.parametrize(
    "flags",
    [
        ["--sandbox"],
        ["--sandbox", "--checkpoints=off"],
        [HOST, "--undo-files"],
        [HOST, "--kernel=python3"],
    ],
    ids=" ".join,
)
def test_idle_and_busy_sessions_outlive_the_signal_and_are_saved(serve, tmp_path, flags):
    flags = [*flags, f"--state-dir={tmp_path}/state", f"--work-dir={tmp_path}/work"]
    first = serve(*flags)
    first.alice.run("x = 41" + BORROW_THE_SIGNAL)
    first.bob.run("x = 6")
    running = first.bob.begin_call("execute", code=WAIT_FOR_GO)
    wait_until((tmp_path / "work/bob/running").exists)
    terminate_all(first)
    (tmp_path / "work/bob/go").touch()
    assert not finish(running).json()["result"]["isError"]
    assert first.process.wait(PATIENCE) == 0, first.notices

    second = serve(*flags)
    for caller, value in ((second.alice, "41"), (second.bob, "7")):
        assert text_of(caller.call("execute", code="x")).startswith(value)
