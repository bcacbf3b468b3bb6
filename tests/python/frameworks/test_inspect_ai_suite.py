"""Inspect's own checks of a sandbox provider."""

import asyncio

import pytest
from cellkeep.inspect_ai import CellkeepSandbox, cellkeep_sandbox
from inspect_ai.util import SandboxUserUnsupportedError
from inspect_ai.util._sandbox import self_check

# These add a user, and so need a root with capabilities, which the other checks must not have.
AS_OTHER_USERS = ["test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"]
AS_ONE_USER = [name for name in self_check.__all__ if name not in AS_OTHER_USERS]
ROOTS_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"]
# They spend their time asleep, and a quick run has them do that together.
SLEEPERS = [name for name in AS_ONE_USER if name.startswith("test_exec_timeout")]


def provide(**options):
    config = cellkeep_sandbox(**options).config
    with asyncio.Runner() as loop:
        environments = loop.run(CellkeepSandbox.sample_init("checks", config, {}))

        async def together(names):
            checks = [getattr(self_check, name)(environments["default"]) for name in names]
            await asyncio.gather(*checks)

        yield lambda *names: loop.run(together(names))
        loop.run(CellkeepSandbox.sample_cleanup("checks", config, environments, False))
        loop.run(CellkeepSandbox.task_cleanup("checks", config, True))


class TestInASandbox:
    @pytest.fixture(scope="class")
    @classmethod
    def check(cls, nothing_left_by_class):
        yield from provide()

    @pytest.mark.parametrize("name", [name for name in AS_ONE_USER if name not in SLEEPERS])
    def test_passes(self, check, name):
        check(name)

    def test_timeouts_pass_at_the_same_time(self, check):
        assert SLEEPERS
        check(*SLEEPERS)

    @pytest.mark.parametrize("name", AS_OTHER_USERS)
    def test_has_no_other_user(self, check, name):
        with pytest.raises((SandboxUserUnsupportedError, AssertionError), match="user"):
            check(name)


@pytest.mark.slow
class TestInAContainer:
    @pytest.fixture(scope="class")
    @classmethod
    def check(cls, closed, nothing_left_by_class):
        yield from provide(**closed)

    @pytest.mark.parametrize("name", AS_ONE_USER)
    def test_passes(self, check, name):
        check(name)


class TestAsRootInAContainer:
    @pytest.fixture(scope="class")
    @classmethod
    def check(cls, closed, nothing_left_by_class):
        yield from provide(**closed | {"user": "0", "cap_add": ROOTS_CAPABILITIES})

    @pytest.mark.parametrize("name", [*AS_OTHER_USERS, "test_exec_as_nonexistent_user"])
    def test_passes(self, check, name):
        check(name)
