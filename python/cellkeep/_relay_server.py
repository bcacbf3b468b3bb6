"""Carries out operations on a pool's executors for another process. `_relay.py` is that end."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from ._async import Driver
from ._errors import NotStartedError
from ._handle import Handle
from ._operations import Operation, plain
from ._results import Event


class Request(NamedTuple):
    """An operation. Each of a session's has a higher `number` than the one before."""

    number: int
    name: str
    arguments: dict[str, Any]
    wants_events: bool


class Report(NamedTuple):
    """What has come of an operation. The `answer` is its bytes, or the id of a fork."""

    events: list[Event]
    finished: bool
    answer: Any = None
    error: Exception | None = None


class Reply(NamedTuple):
    value: Any = None
    error: Exception | None = None

    def outcome(self) -> Any:
        if self.error:
            raise self.error
        return self.value


@dataclass
class Session:
    driver: Driver
    operations: dict[int, Operation[Any]] = field(default_factory=dict)
    # A cancel may overtake the request that it is meant for.
    cancelled: int | None = None
    stopped: asyncio.Event = field(default_factory=asyncio.Event)

    async def stop(self) -> None:
        async for _ in self.driver.follow(plain("stop"), queue=False):
            pass
        self.stopped.set()


class Client:
    """The sessions that one other process has taken. It belongs to one event loop."""

    def __init__(self, take: Callable[[float | None], Awaitable[Handle]]) -> None:
        self.take_handle = take
        self.sessions: dict[int, Session] = {}
        self.ids = count(1)
        self.has_gone = False

    async def answer(self, method: str, *arguments: Any) -> Reply:
        try:
            return Reply(await getattr(self, method)(*arguments))
        except Exception as error:
            return Reply(error=error.with_traceback(None))

    async def keep(self, handle: Handle) -> int:
        session = Session(Driver(handle))
        if self.has_gone:
            await session.stop()
            raise NotStartedError("the pool is closed")
        self.sessions[session_id := next(self.ids)] = session
        return session_id

    def find(self, session_id: int) -> Session:
        if session_id not in self.sessions:
            raise NotStartedError("the executor has ended with its pool")
        return self.sessions[session_id]

    async def take(self, timeout: float | None) -> int:
        return await self.keep(await self.take_handle(timeout))

    async def begin(self, session_id: int, request: Request) -> Report:
        session = self.find(session_id)
        operation: Operation[Any] = Operation(request.name, lambda data: data, **request.arguments)
        if "pieces" in operation.arguments:
            operation.arguments["pieces"] = [
                memoryview(each) for each in request.arguments["pieces"]
            ]
        operation.wants_events = request.wants_events
        session.driver.handle.begin(operation)
        session.operations[request.number] = operation
        if session.cancelled == request.number:
            session.driver.handle.cancel()
        session.driver.pump()
        return await self.follow(session_id, request.number)

    async def follow(self, session_id: int, number: int) -> Report:
        """Events come only when they are asked for, so a slow reader holds the block back."""
        session = self.find(session_id)
        operation = session.operations[number]
        while not (operation.events or operation.finished):
            await session.driver.progress()
        events = list(operation.events)
        operation.events.clear()
        session.driver.update()
        if not operation.finished:
            return Report(events, False)
        del session.operations[number]
        if operation.name == "stop":
            session.stopped.set()
        if operation.error:
            return Report(events, True, error=operation.error)
        if isinstance(operation.value, Handle):
            return Report(events, True, await self.keep(operation.value))
        return Report(events, True, bytearray(operation.value))

    async def cancel(self, session_id: int, number: int) -> None:
        session = self.find(session_id)
        session.cancelled = number
        if number in session.operations:
            session.driver.handle.cancel()

    async def ask(self, session_id: int, method: str, *arguments: Any) -> Any:
        """One of the handle's methods that do not wait."""
        return getattr(self.find(session_id).driver.handle, method)(*arguments)

    async def release(self, session_id: int) -> None:
        if session := self.sessions.pop(session_id, None):
            await session.stop()

    async def release_all(self) -> None:
        self.has_gone = True
        await asyncio.gather(*map(self.release, list(self.sessions)))
