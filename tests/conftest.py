import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure():
    """A shell that runs the tests in the background has them, and their children, ignore SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Sessions are saved there by default, and must not meet those of the user or another run."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def cellkeep():
    """The path of the command."""
    command = Path(os.environ.get("CELLKEEP_BUILD", ROOT / "build"), "cellkeep").resolve()
    if not command.exists():
        pytest.fail(f"{command} is missing: run ./dev build, or set CELLKEEP_BUILD")
    return command


@pytest.fixture(scope="session")
def docker_image():
    """The name of an image with ipykernel, pandas and matplotlib."""
    probe = ["docker", "version"]
    if not shutil.which("docker") or subprocess.run(probe, capture_output=True).returncode:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("no Docker engine answers")
    subprocess.run([ROOT / "tools/test-image"], check=True)
    return "cellkeep-test"
