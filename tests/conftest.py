import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that use the engine count its containers, so they run one at a time. Any other file
    stays on one worker, which then sets its fixtures up once."""
    for item in items:
        uses_engine = "docker_image" in item.fixturenames or "docker" in item.name
        group = "docker" if uses_engine else f"{item.path.parent.name}-{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
