import os
from contextlib import ExitStack

import pytest
from e2b_code_interpreter import Sandbox
from serving import TOKENS, running_server
from suites import PYTHON


@pytest.fixture(autouse=True)
def no_other_host(monkeypatch):
    """Without these, the SDK would turn to E2B's own hosts, or to a proxy."""
    for name in list(os.environ):
        if name.startswith("E2B_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("E2B_API_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("E2B_SANDBOX_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("E2B_API_KEY", TOKENS["alice"])


@pytest.fixture
def point_at(monkeypatch, no_other_host):
    def point(server):
        monkeypatch.setenv("E2B_API_URL", server.url)
        monkeypatch.setenv("E2B_SANDBOX_URL", server.url)
        return server

    return point


def serving(cellkeep, flags):
    place = [] if {"--docker", "--unsafe-run-on-host"} & set(flags) else ["--sandbox"]
    python = [] if "--docker" in flags else ["--python", PYTHON]
    return running_server(cellkeep, [*place, *python, *flags])


@pytest.fixture
def serve(cellkeep, point_at):
    """Starts a server and points the SDK at it; in a sandbox, unless the flags name a place."""
    with ExitStack() as stack:
        yield lambda *flags: point_at(stack.enter_context(serving(cellkeep, flags)))


@pytest.fixture(scope="module")
def module_server(cellkeep):
    with serving(cellkeep, []) as server:
        yield server


@pytest.fixture
def server(module_server, point_at):
    return point_at(module_server)


@pytest.fixture
def sandbox(server):
    with Sandbox.create() as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def module_sandbox(module_server):
    address = {"api_url": module_server.url, "sandbox_url": module_server.url}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        patch.setenv("NO_PROXY", "*")
        envs = {"LASTING": "of the 'sandbox'"}
        with Sandbox.create(timeout=3600, envs=envs, api_key=TOKENS["alice"], **address) as sandbox:
            yield sandbox


@pytest.fixture
def shared(module_sandbox, server):
    """One sandbox for the tests of a module that leave it fit for use."""
    return module_sandbox
