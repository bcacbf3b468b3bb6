"""A place for frameworks that want shell commands, several at once, and their exact output.

An executor does one thing at a time, but its forks share its place and files. So each command that
is under way has a fork to itself, and the executor is left to Python.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ._adapters import naming_other_places, with_defaults
from ._async import AsyncExecutor
from ._blocks import Block
from ._commands import Command, follow_async
from ._errors import NotStartedError, UnavailableError, UnsupportedError
from ._results import Result

MAX_COMMANDS_AT_ONCE = 16
MAX_COMMAND_OUTPUT = 16 * 2**20


class Workspace:
    """It starts at its first use, and cannot be used after `stop`."""

    def __init__(self, options: Mapping[str, Any], kernel: AsyncExecutor | None = None) -> None:
        """`kernel` is one that a pool has made from those options."""
        self._kernel = kernel or AsyncExecutor(**with_defaults(options))
        self._started = self._stopped = False
        # A server saves and resumes each fork by itself, which parts it from the others' files.
        self._forks_share_files = not (options.get("undo_files") or options.get("url"))
        # It never runs anything, so it can always be forked. None where there are no forks.
        self._source: AsyncExecutor | None = None
        # Forks are kept until the end, since stopping one would end its background processes.
        self._forks: list[AsyncExecutor] = []
        self._idle: list[AsyncExecutor] = []
        self._changing = asyncio.Lock()
        self._room = asyncio.Semaphore(MAX_COMMANDS_AT_ONCE)

    def _check_running(self) -> None:
        if self._stopped:
            raise NotStartedError("the workspace has been stopped")

    async def _fork(self, source: AsyncExecutor) -> AsyncExecutor:
        self._forks.append(await source.fork())
        return self._forks[-1]

    async def start(self) -> None:
        self._check_running()
        if self._started:
            return
        async with self._changing:
            self._check_running()
            if not self._started:
                with naming_other_places():
                    await self._kernel.start()
                if self._forks_share_files:
                    with suppress(UnsupportedError):
                        self._source = await self._fork(self._kernel)
                self._started = True

    async def stop(self) -> None:
        self._stopped = True
        self._kernel.cancel()  # A start may take long, and holds the lock.
        async with self._changing:
            await asyncio.gather(*(fork.stop() for fork in self._forks))
            await self._kernel.stop()

    async def run_in_kernel(self, code: str, timeout: float | None = None) -> Result:
        await self.start()
        result = await self._kernel.run(code, timeout=timeout)
        self._check_running()
        return result

    async def _new_fork(self) -> AsyncExecutor:
        async with self._changing:
            self._check_running()
            assert self._source
            try:
                return await self._fork(self._source)
            except UnavailableError:
                # The place was lost, and only the first executor can make another.
                self._source = await self._fork(self._kernel)
                return await self._fork(self._source)

    async def _run_anywhere(self, block: Block, limit: int) -> Command:
        if not self._source:
            return await follow_async(self._kernel, block, limit)
        fork = self._idle.pop() if self._idle else await self._new_fork()
        try:
            return await follow_async(fork, block, limit)
        finally:
            self._idle.append(fork)

    async def run_command(self, block: Block, limit: int = MAX_COMMAND_OUTPUT) -> Command:
        """A command that prints more than `limit` characters is stopped."""
        await self.start()
        async with self._room:
            try:
                command = await self._run_anywhere(block, limit)
            except UnavailableError:
                # It did not begin, since the forks were lost with their place.
                self._idle.clear()
                command = await self._run_anywhere(block, limit)
        self._check_running()
        return command
