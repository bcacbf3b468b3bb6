from contextlib import ExitStack

import pytest
from serving import serving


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
