"""Executors of a pool that another process has. `_relay_server.py` is that end."""

from __future__ import annotations

import asyncio
import json
import os
import selectors
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from concurrent.futures import Future
from itertools import count
from typing import Any, TypeVar, cast

from ._blocks import Block, native_block
from ._errors import BusyError, UnavailableError, UnsupportedError
from ._handle import RECHECK_SECONDS, Handle, ThreadedHandle
from ._operations import Operation
from ._pool_source import Source
from ._relay_server import Report, Request
from ._tool_calls import Answerer
from ._tools import Toolbox

T = TypeVar("T")

# By process. A forked child keeps its parent's, since closing that would disturb the parent.
loops: dict[int, asyncio.AbstractEventLoop] = {}


def relay_loop() -> asyncio.AbstractEventLoop:
    """Both ends of every line run on it, so that no caller's own work holds them up."""
    if os.getpid() not in loops:
        # An epoll descriptor would be shared with forked children.
        loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        if loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="cellkeep-relay", daemon=True).start()
        else:
            loop.close()
    return loops[os.getpid()]


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, relay_loop())


class LostError(UnavailableError):
    """The process at the other end is gone, and its sessions with it."""


class Line(ABC):
    @abstractmethod
    async def call(self, method: str, *arguments: Any) -> Any:
        """Calls a method of this process's `Client` at the other end."""


def lost_result(operation: Operation[Any], index: int, cause: str) -> bytes:
    from ._remote.results import add_to_note, empty_result  # Seldom needed, and slow to import.

    fields = empty_result(index, operation.arguments["language"] or "python", "lost")
    fields.update(status="died", exit_code=1, effect="lost")
    add_to_note(fields, f"The session's variables and files are gone, since {cause}.")
    return json.dumps(fields).encode()


def release(pid: int, line: Line, session_id: int) -> None:
    if pid == os.getpid():
        in_background(line.call("release", session_id))


class RelayHandle(ThreadedHandle):
    def __init__(self, line: Line, session_id: int) -> None:
        # Tools run where the pool is, so no call ever comes here.
        super().__init__(cast(Answerer, None), Toolbox.of(None, None))
        self.line = line
        self.id = session_id
        self.numbers = count()
        self.loss: LostError | None = None
        self.release = weakref.finalize(self, release, self.pid, line, session_id)
        self.release.atexit = False  # The other end notices that.

    async def call(self, method: str, *arguments: Any) -> Any:
        if self.loss:  # Even if the line is back: the caller has been told.
            raise LostError(str(self.loss))
        return await self.line.call(method, self.id, *arguments)

    def expect_report(self, operation: Operation[Any], number: int, *call: Any) -> None:
        report = in_background(self.call(*call))
        operation.kept = number, report
        report.add_done_callback(lambda _: self.bell.ring())

    def submit(self, operation: Operation[Any]) -> None:
        arguments = dict(operation.arguments)
        if "pieces" in arguments:
            arguments["pieces"] = list(map(bytes, arguments["pieces"]))
        with self.lock:
            self.pump()  # A second Ctrl-C may have left one that has ended since.
            if self.pending and operation.name != "stop":
                raise BusyError("the executor is busy; wait for its operation to end")
            request = Request(next(self.numbers), operation.name, arguments, operation.wants_events)
            self.expect_report(operation, request.number, "begin", request)
            self.pending.append(operation)

    def report_of_loss(self, operation: Operation[Any], loss: LostError) -> Report:
        self.loss = LostError(str(loss))
        self.release()
        if operation.name == "execute":
            index = self.last_result.index + 1 if self.last_result else 1
            return Report([], True, lost_result(operation, index, str(loss)))
        return Report([], True, b"", None if operation.name == "stop" else loss)

    def deliver(self, operation: Operation[Any]) -> None:
        number, expected = operation.kept
        try:
            report: Report = expected.result()
        except LostError as loss:
            report = self.report_of_loss(operation, loss)
        except Exception as error:
            report = Report([], True, error=error)
        if operation.wants_events:
            operation.events.extend(report.events)
        if not report.finished:
            self.expect_report(operation, number, "follow", number)
            return
        operation.error, answer = report.error, report.answer
        try:
            if not report.error:
                is_fork = operation.name == "fork"
                operation.value = operation.read(
                    RelayHandle(self.line, answer) if is_fork else answer
                )
        except Exception as error:  # For the operation's caller, who may not be the one pumping.
            operation.error = error
        self.finish(operation)
        self.pending.remove(operation)

    def pump(self) -> None:
        with self.lock:
            self.bell.clear()
            for operation in [each for each in self.pending if each.kept[1].done()]:
                self.deliver(operation)

    def cancel(self) -> None:
        for operation in list(self.pending)[:1]:
            in_background(self.call("cancel", operation.kept[0]))

    def abandon(self, operation: Operation[Any]) -> None:
        if operation not in self.pending:
            return
        operation.wants_events = False
        self.cancel()
        while not operation.finished:
            self.wait(RECHECK_SECONDS)
            self.pump()

    def ask(self, method: str, *arguments: Any) -> Any:
        return in_background(self.call("ask", method, *arguments)).result()

    def check_block(self, block: Block) -> None:
        native_block(block)

    def send_input(self, line: str | None) -> None:
        self.ask("send_input", line)

    def set_tools(self, toolbox: Toolbox) -> None:
        raise UnsupportedError("this executor's tools run where its pool is: give them to the pool")

    def can_run(self, language: str | None) -> bool:
        return bool(self.ask("can_run", language))

    def describe(self) -> dict[str, Any]:
        return dict(self.ask("describe"))


def release_unwanted(taking: Future[RelayHandle]) -> None:
    if not taking.exception():
        taking.result().release()


class RelaySource(Source):
    """A take that is given up goes on at the other end, and what it gets is stopped."""

    @abstractmethod
    async def take_there(self, timeout: float | None) -> RelayHandle: ...

    @abstractmethod
    async def ready_there(self) -> int: ...

    def ready(self) -> int:
        return in_background(self.ready_there()).result()

    def take(self, timeout: float | None) -> Handle:
        taking = in_background(self.take_there(timeout))
        try:
            return taking.result()
        except BaseException:
            taking.add_done_callback(release_unwanted)
            raise

    async def take_async(self, timeout: float | None) -> Handle:
        taking = in_background(self.take_there(timeout))
        try:
            return await asyncio.shield(asyncio.wrap_future(taking))
        except BaseException:
            taking.add_done_callback(release_unwanted)
            raise
