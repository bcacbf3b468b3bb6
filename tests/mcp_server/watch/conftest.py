import signal
import subprocess

import pytest
from suites import PATIENCE


@pytest.fixture
def watch(cellkeep, tmp_path, monkeypatch):
    """The address of `cellkeep watch`, which sees the servers that are started after it."""
    monkeypatch.setenv("CELLKEEP_SESSION_DIR", str(tmp_path / "sessions"))
    command = [cellkeep, "watch", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.terminate()
        assert process.wait(PATIENCE) == 128 + signal.SIGTERM
