"""The asyncio executor. The event loop watches its handle."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ._base import BaseExecutor
from ._blocks import Block, as_block
from ._exporting import ExportReport, export
from ._files import AnyPath, FileList, get_file, list_files, put_file
from ._handle import Handle
from ._history import History
from ._operations import Operation, Query, execute, fork, plain, query, rollback
from ._results import Event, Result, Rollback
from ._saving import SaveReport, save
from ._values import get_value, set_value

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")

# With this many events unread, the block is held back until its reader catches up.
MAX_UNREAD_EVENTS = 256


class Driver:
    """Pumps a handle from the running loop while it has an operation under way."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self.loop: asyncio.AbstractEventLoop | None = None
        self.queue: list[Operation[Any]] = []
        self.sleepers: list[asyncio.Future[None]] = []

    def watch(self, wanted: bool) -> None:
        loop = asyncio.get_running_loop() if wanted else None
        if self.loop and self.loop is not loop:
            self.handle.unwatch(self.loop)
        if loop and self.loop is not loop:
            self.handle.watch(loop, self.pump)
        self.loop = loop

    def update(self) -> None:
        pending = self.handle.pending
        held_back = len(pending) == 1 and len(pending[0].events) >= MAX_UNREAD_EVENTS
        self.watch(bool(pending) and not held_back)

    def pump(self) -> None:
        self.handle.pump()
        self.update()
        self.wake()

    def wake(self) -> None:
        sleepers, self.sleepers = self.sleepers, []
        for sleeper in sleepers:
            if not sleeper.done():
                sleeper.set_result(None)

    async def progress(self) -> None:
        self.update()
        self.sleepers.append(asyncio.get_running_loop().create_future())
        await self.sleepers[-1]

    async def await_turn(self, operation: Operation[Any]) -> None:
        """Not a lock, which a stream that its reader dropped half-way would hold."""
        self.queue.append(operation)
        try:
            while self.handle.pending or self.queue[0] is not operation:
                await self.progress()
        finally:
            self.queue.remove(operation)
            self.wake()

    async def follow(self, operation: Operation[Any], queue: bool) -> AsyncGenerator[Event, None]:
        if queue:
            await self.await_turn(operation)
        self.handle.begin(operation)
        try:
            if not operation.finished:
                self.pump()
            while operation.events or not operation.finished:
                if operation.events:
                    yield operation.events.popleft()
                else:
                    await self.progress()
        finally:
            if not operation.finished:
                operation.wants_events = False
                operation.events.clear()
                self.handle.cancel()
            # If this wait is cancelled too, the loop still sees the operation to its end.
            while not operation.finished:
                await self.progress()


class AsyncExecutor(BaseExecutor):
    """`Executor` for asyncio. Calls take turns, and cancelling a task stops its block."""

    def _attach(self, handle: Handle) -> None:
        super()._attach(handle)
        self._driver = Driver(handle)
        handle.tool_server.uses_callers_loop = True

    async def _perform(self, operation: Operation[T], queue: bool = True) -> T:
        async for _ in self._driver.follow(operation, queue):
            pass
        return operation.outcome()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    async def start(self) -> None:
        await self._perform(plain("start"))

    async def stop(self) -> None:
        """Does not wait its turn: a block that is running is cut short."""
        await self._perform(plain("stop"), queue=False)

    async def restart(self) -> None:
        await self._perform(plain("restart"))

    async def run(
        self,
        code: str | Block,
        language: str | None = None,
        *,
        timeout: float | None = None,
        atomic: bool | None = None,
        comment: str | None = None,
    ) -> Result:
        return await self._perform(execute(as_block(code, language, timeout, atomic, comment)))

    async def run_all(
        self, blocks: Iterable[str | Block], *, keep_going: bool = False
    ) -> list[Result]:
        results: list[Result] = []
        for operation in self._each(blocks, results, keep_going):
            results.append(await self._perform(operation))
        return results

    async def stream(
        self,
        code: str | Block,
        language: str | None = None,
        *,
        timeout: float | None = None,
        atomic: bool | None = None,
        comment: str | None = None,
    ) -> AsyncGenerator[Event, None]:
        operation = execute(as_block(code, language, timeout, atomic, comment))
        operation.wants_events = True
        async with aclosing(self._driver.follow(operation, queue=True)) as events:
            async for event in events:
                yield event
        yield Event("done", result=operation.outcome())

    async def set(self, name: str, value: object, *, timeout: float | None = None) -> None:
        await self._perform(set_value(name, value, timeout))

    async def get(self, expression: str, *, timeout: float | None = None) -> Any:
        return await self._perform(get_value(expression, timeout))

    async def variables(self) -> dict[str, Any]:
        return await self._perform(query(Query.VARIABLES))

    async def checkpoint(self, label: str) -> None:
        await self._perform(query(Query.CHECKPOINT, label))

    async def checkpoints(self) -> list[dict[str, Any]]:
        return list((await self._perform(query(Query.CHECKPOINTS)))["checkpoints"])

    async def history(self) -> History:
        """The steps so far, each with its parent, what it changed, and whether it is held."""
        return History(await self._perform(query(Query.HISTORY)))

    async def rollback(self, label: str | None = None, *, step: int | None = None) -> Rollback:
        """Return memory, and with `undo_files` the work directory, to a checkpoint or a step."""
        return Rollback(await self._perform(rollback(label, step)))

    async def drop_checkpoint(self, label: str) -> None:
        await self._perform(query(Query.DROP_CHECKPOINT, label))

    async def fork(
        self, *, step: int | None = None, isolated: bool = False, seed: int | None = None
    ) -> Self:
        return self._adopt(await self._perform(fork(isolated, seed, step)))

    async def save(
        self, path: AnyPath, *, with_work_dir: bool = False, portable: bool = False
    ) -> SaveReport:
        return await self._perform(save(path, with_work_dir, portable))

    async def export(
        self, path: AnyPath, *, clean: bool = False, verify: bool = False
    ) -> ExportReport:
        return await self._perform(export(path, clean, verify))

    async def put_file(self, local_path: AnyPath, path: AnyPath | None = None) -> Path:
        return await self._perform(put_file(local_path, path))

    async def get_file(self, path: AnyPath, local_path: AnyPath | None = None) -> Path:
        return await self._perform(get_file(path, local_path))

    async def list_files(self, path: AnyPath | None = None) -> FileList:
        return await self._perform(list_files(path))
