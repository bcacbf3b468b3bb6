import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from serving import Server
from suites import PYTHON

ON_HOST = ["--unsafe-run-on-host", "--python", PYTHON]


@contextmanager
def serving(cellkeep, flags, **more):
    # A short path, since the kernels' sockets are below it.
    with tempfile.TemporaryDirectory() as folder:
        place = [] if {"--docker", "--sandbox"} & set(flags) else ON_HOST
        server = Server(cellkeep, Path(folder), [*place, *flags], **more)
        try:
            yield server
            server.stop()
        finally:
            server.process.kill()
            server.process.wait()


@pytest.fixture
def serve(cellkeep):
    """Starts a server with the flags given; on the host, unless they name a place."""
    with ExitStack() as stack:
        yield lambda *flags, **more: stack.enter_context(serving(cellkeep, flags, **more))


@pytest.fixture(scope="module")
def server(cellkeep):
    """One for the tests of a module that need none of their own."""
    with serving(cellkeep, []) as server:
        yield server
