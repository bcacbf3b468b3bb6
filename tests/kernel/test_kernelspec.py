"""The installed kernelspec, as Jupyter's own clients use it."""

import os
import subprocess
import sys
import time

import pytest
from jupyter_client.manager import start_new_kernel
from suites import PATIENCE, wait_until

from .harness import BLOCKER, alive

pytestmark = pytest.mark.usefixtures("registered")

START_AND_VANISH = """
import os; from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name='cellkeep')
open('pid', 'w').write(str(manager.provisioner.pid)); os._exit(0)"""


@pytest.fixture
def jupyter(tmp_path):
    manager, client = start_new_kernel(kernel_name="cellkeep", cwd=str(tmp_path))

    def run(code, on_text=lambda: None):
        shown = []

        def show(message):
            content = message["content"]
            texts = [content.get("text"), content.get("data", {}).get("text/plain")]
            shown.extend(filter(None, [*texts, *content.get("traceback", [])]))
            if content.get("name") == "stdout":
                on_text()

        client.execute_interactive(code, output_hook=show, timeout=PATIENCE)
        return "".join(shown)

    run.manager, run.client = manager, client
    yield run
    client.stop_channels()
    manager.shutdown_kernel()


def test_a_crash_is_shown_and_restored(jupyter):
    assert jupyter("x = 41") == ""
    shown = jupyter("x = 0; import ctypes; ctypes.string_at(0)")
    assert "signal 11" in shown and "Variables are restored" in shown
    assert jupyter("x + 1") == "42"
    assert "Checkpoints have stopped" in jupyter(BLOCKER)
    assert jupyter("x") == "41"
    assert "All variables and imports are lost" in jupyter("import os; os.abort()")


def test_interrupting_again_kills_a_stuck_cell(jupyter):
    def insist():
        jupyter.manager.interrupt_kernel()
        time.sleep(2.5)
        jupyter.manager.interrupt_kernel()

    jupyter("x = 1")
    stuck = "import signal; signal.signal(2, signal.SIG_IGN); x = 2; print(end='.'); signal.pause()"
    assert "Variables are restored" in jupyter(stuck, insist)
    assert jupyter("x") == "1"


def test_a_restart(jupyter):
    worker = jupyter("import os; x = 1; os.getpid()")
    jupyter.manager.restart_kernel()
    jupyter.client.wait_for_ready(PATIENCE)
    assert jupyter("'x' in dir()") == "False"
    wait_until(lambda: not alive(worker))


def test_it_ends_with_its_client(tmp_path):
    command = [sys.executable, "-c", START_AND_VANISH]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=PATIENCE)
    wait_until(lambda: not alive((tmp_path / "pid").read_text()))
