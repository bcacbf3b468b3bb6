import ipaddress
import os
import re
import runpy
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from suites import wait_until

MANUAL = Path(__file__).resolve().parents[3] / "docs/reference/frameworks.md"

# Before any framework is imported.
os.environ.update(
    AGENT_FRAMEWORK_USER_AGENT_DISABLED="true",
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    DSPY_CACHEDIR=str(Path(os.environ["CELLKEEP_BUILD"], "dspy-cache").resolve()),
)
hosts_refused = []


def pytest_configure(config):
    for marker in "asyncio", "benchmark", "vcr":
        config.addinivalue_line(
            "markers", f"{marker}: used by langchain_tests, with no effect here"
        )


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host and not is_loopback(os.fsdecode(host)):
        hosts_refused.append(host)
        raise PermissionError(f"a test tried to reach {host}")


sys.addaudithook(refuse_other_hosts)


@pytest.fixture(autouse=True)
def only_loopback():
    """A library may hide the refusal."""
    yield
    assert hosts_refused == []


def containers_that_mount(folder):
    listing = ["docker", "ps", "--all", "--no-trunc", "--format", "{{.ID}} {{.Mounts}}"]
    lines = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line for line in lines if folder in line]


@contextmanager
def check_leftovers(request):
    # Not below pytest's folder, whose path is too long for sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o755)
        patch.setenv("TMPDIR", folder)
        yield
        assert os.listdir(folder) == []
        wait_until(lambda: not psutil.Process().children(), psutil.Process().children)
        assert "cellkeep-deepagents" not in [thread.name for thread in threading.enumerate()]
        if "docker_image" in request.fixturenames:
            assert containers_that_mount(folder) == []
    assert not Path(os.environ.get("XDG_CACHE_HOME", folder), "cellkeep/outputs").exists()


@pytest.fixture
def nothing_left(request):
    with check_leftovers(request):
        yield


@pytest.fixture(scope="class")
def nothing_left_by_class(request):
    with check_leftovers(request):
        yield


@pytest.fixture(scope="session")
def closed(docker_image):
    """A container with no network, and a user whom permissions bind."""
    return {"docker": True, "image": docker_image, "user": f"{os.getuid() or 65534}"}


@pytest.fixture
def run_manual(tmp_path):
    """Runs the example under a heading of the manual, and gives its variables."""

    def run(heading, run_name=None, **given):
        section = MANUAL.read_text().partition(f"\n## {heading}\n")[2]
        example = tmp_path / "example.py"  # smolagents reads a tool's source.
        example.write_text(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1])
        return runpy.run_path(str(example), given, run_name)

    return run
