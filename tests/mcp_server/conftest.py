import pytest
from suites import PYTHON

from .client import Client


def launch(cellkeep, folder, flags):
    work_dir = folder / "work"
    work_dir.mkdir(exist_ok=True)
    python = [] if {"--docker", "--python"} & set(flags) else ["--python", PYTHON]
    places = ["--work-dir", work_dir, "--output-dir", folder / "output"]
    # A place among the flags wins. Tests watch the host's processes and files.
    return Client([cellkeep, "mcp", "--unsafe-run-on-host", *python, *places, *flags], work_dir)


@pytest.fixture
def serve(cellkeep, tmp_path):
    """Starts a server with the flags given."""
    clients = []

    def start(*flags):
        clients.append(launch(cellkeep, tmp_path, flags))
        return clients[-1]

    yield start
    for client in clients:
        ended_by_the_test = client.process.returncode is not None
        assert client.close() == 0 or ended_by_the_test


@pytest.fixture(scope="module")
def shared(cellkeep, tmp_path_factory):
    """One server for the tests of a module that need none of their own."""
    client = launch(cellkeep, tmp_path_factory.mktemp("shared"), [])
    yield client
    assert client.close() == 0
    assert client.unclaimed == []
