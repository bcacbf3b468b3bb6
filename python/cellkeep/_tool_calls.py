"""Answering a block's calls. Each is served on a thread, so that none can hold up a deadline."""

from __future__ import annotations

import asyncio
import builtins
import contextvars
import inspect
import os
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from functools import cache, partial
from threading import Lock, Thread, current_thread, main_thread
from typing import Any, Protocol

from ._errors import ToolRefusedError
from ._tools import Toolbox

TOOL_CALL, TOOL_DROPPED = 10, 11  # Of cellkeep_event_type.
UNNAMED = "*"
# For one executor. It counts tools that are still running after their blocks have ended.
MOST_THREADS = 128

# Whatever a handle and its answerer know a call by.
CallId = Any


class Answerer(Protocol):
    """The ways to end a call, from any thread. They do nothing for one that has ended."""

    def answer(self, call_id: CallId, value: bytes) -> None: ...

    def fail(self, call_id: CallId, exception: bytes, message: bytes) -> None: ...

    def refuse(self, call_id: CallId, reason: bytes) -> None: ...

    def pass_on(self, call_id: CallId) -> None: ...


@cache
def background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One for the process, since what an async tool keeps, such as a client, is tied to a loop."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="cellkeep-tools-loop", daemon=True).start()
    return loop


def spell_class(error: BaseException) -> str:
    """With its nearest built-in base, by which code can catch it."""
    kind = type(error)
    base = next(each for each in kind.__mro__ if getattr(builtins, each.__name__, None) is each)
    return kind.__name__ if kind is base else f"{kind.__name__}({base.__name__})"


def message_of(error: BaseException) -> str:
    # The KeyError in the kernel will add the quotes again.
    is_quoted = type(error).__str__ is KeyError.__str__ and len(error.args) == 1
    try:
        return str(error.args[0] if is_quoted else error)
    except Exception:
        return "<exception str() failed>"


def lenient_text(text: str) -> bytes:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace")


class PendingCall:
    def __init__(self, server: ToolServer, call_id: CallId, name: str, arguments: Any) -> None:
        self.id = call_id
        self.name = name
        self.arguments = arguments
        self.tool = server.toolbox.tools.get(self.name)
        self.approve = server.toolbox.approve
        self.context = server.context.copy()
        self.loop = server.loop
        self.is_dropped = False
        self.awaited: Future[Any] | None = None

    def drop(self) -> None:
        self.is_dropped = True
        if self.awaited:
            self.awaited.cancel()

    def invoke(self, function: Callable[[], Any]) -> Any:
        """A function that is async runs on the loop, and this thread waits for it."""
        if self.is_dropped:
            raise CancelledError
        value = function()
        if not inspect.isawaitable(value):
            return value
        loop = self.loop or background_loop(os.getpid())
        self.awaited = asyncio.run_coroutine_threadsafe(settle(value), loop)
        if self.is_dropped:
            self.awaited.cancel()
        value, error = self.awaited.result()
        if error:
            raise error
        return value

    def run(self) -> bytes | None:
        """None for a call that is approved, and is to go on to an MCP server."""
        from _cellkeep_values import decode, encode

        if not (self.tool or self.approve):
            raise NameError("this tool is not offered now")
        arguments = decode(bytearray(self.arguments))
        if not (isinstance(arguments, dict) and isinstance(arguments.get(UNNAMED, []), list)):
            raise TypeError("the arguments are not given by name")
        function = self.tool.function if self.tool else None
        if isinstance(function, partial) and (fixed := function.keywords.keys() & arguments.keys()):
            raise TypeError(f"got an unexpected keyword argument {min(fixed)!r}")
        if self.approve and not self.invoke(partial(self.approve, self.name, arguments)):
            raise ToolRefusedError
        if function is None:
            return None
        unnamed = arguments.pop(UNNAMED, [])
        return b"".join(encode(self.invoke(lambda: function(*unnamed, **arguments)), pickles=True))

    def serve(self, answerer: Answerer) -> None:
        try:
            if (answer := self.context.run(self.run)) is None:
                answerer.pass_on(self.id)
            else:
                answerer.answer(self.id, answer)
        except ToolRefusedError as refusal:
            answerer.refuse(self.id, lenient_text(str(refusal)))
        except BaseException as error:
            answerer.fail(self.id, *map(lenient_text, (spell_class(error), message_of(error))))


async def settle(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """An exit is handed over, since asyncio would let it end the loop."""
    try:
        return await awaitable, None
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt) and current_thread() is main_thread():
            raise  # The user's Ctrl-C.
        return None, error


class ToolServer:
    """One executor's. Its threads are daemons: a tool that hangs must not keep the process."""

    def __init__(self, answerer: Answerer, toolbox: Toolbox) -> None:
        self.answerer = answerer
        self.toolbox = toolbox
        self.uses_callers_loop = False
        self.context = contextvars.Context()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.lock = Lock()
        self.unanswered: dict[CallId, PendingCall] = {}
        self.waiting: deque[PendingCall] = deque()
        self.threads = 0

    def note_caller(self) -> None:
        """Tools run as if whoever began the operation had called them."""
        self.context = contextvars.copy_context()
        self.loop = asyncio.get_running_loop() if self.uses_callers_loop else None

    def take(self, call_id: CallId, name: str, arguments: Any) -> None:
        pending = PendingCall(self, call_id, name, arguments)
        with self.lock:
            self.unanswered[pending.id] = pending
            self.waiting.append(pending)
            if self.threads < MOST_THREADS:
                Thread(target=self.work, name="cellkeep-tool", daemon=True).start()
                self.threads += 1

    def drop(self, call_id: CallId) -> None:
        with self.lock:
            if pending := self.unanswered.pop(call_id, None):
                pending.drop()
                if pending in self.waiting:
                    self.waiting.remove(pending)

    def drop_all(self) -> None:
        for call_id in list(self.unanswered):
            self.drop(call_id)

    def next_waiting(self) -> PendingCall | None:
        with self.lock:
            if self.waiting:
                return self.waiting.popleft()
            self.threads -= 1
            return None

    def work(self) -> None:
        while pending := self.next_waiting():
            pending.serve(self.answerer)
            self.unanswered.pop(pending.id, None)
