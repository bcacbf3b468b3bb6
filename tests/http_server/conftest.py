from contextlib import ExitStack

import pytest
from serving import running_server
from suites import PYTHON

ON_HOST = ["--unsafe-run-on-host", "--python", PYTHON]


def serving(cellkeep, flags, **more):
    place = [] if {"--docker", "--sandbox"} & set(flags) else ON_HOST
    return running_server(cellkeep, [*place, *flags], **more)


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
