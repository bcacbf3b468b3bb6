"""A pool whose executors are on a server. A thread of this process keeps it filled."""

from __future__ import annotations

import asyncio
import math
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial

from .._errors import BusyError, Error, NotStartedError
from .._native import close_at_exit
from .._operations import fork, plain
from .._pool_source import Source
from .._relay_socket import Listener
from .handle import RemoteHandle
from .job import Job, in_background

# Nothing tells when a session's room comes free, here or on the server.
LOOK_SECONDS = 0.02
SERVER_IS_FULL_SECONDS = 0.5


class Stock:
    """What nobody has taken: isolated forks of `model`, or executors with its options."""

    def __init__(self, size: int, model: RemoteHandle, is_template: bool) -> None:
        self.size = size
        self.model = model
        self.is_template = is_template
        self.handles: deque[RemoteHandle] = deque()
        self.changed = threading.Condition()
        self.failure: Error | None = None
        self.is_closed = False
        self.filler = threading.Thread(target=self.fill, name="cellkeep-pool", daemon=True)
        model.is_lent = is_template
        self.filler.start()

    def make(self) -> RemoteHandle:
        model = self.model
        with model.explaining():
            if self.is_template:
                return model.fork(Job(fork(True, None), model.tool_server, lambda: None))
            handle = model.sibling()
            handle.session.start(Job(plain("start"), handle.tool_server, lambda: None))
            return handle

    def wants_one(self) -> bool:
        """Waits until it does, or is closed. A failure is first told to someone."""
        with self.changed:
            if isinstance(self.failure, BusyError):
                self.changed.wait_for(lambda: self.is_closed, SERVER_IS_FULL_SECONDS)
            else:
                self.changed.wait_for(
                    lambda: self.is_closed or (len(self.handles) < self.size and not self.failure)
                )
            return not self.is_closed

    def fill(self) -> None:
        while self.wants_one():
            try:
                self.handles.append(self.make())
                self.failure = None
            except Error as error:
                self.failure = error
        while self.handles:
            self.handles.pop().session.stop()
        self.model.is_lent = False

    def take(self) -> RemoteHandle | None:
        with self.changed:
            if self.is_closed:
                raise NotStartedError("the pool is closed")
            if self.handles:
                self.changed.notify()
                return self.handles.popleft()
            if (failure := self.failure) and not isinstance(failure, BusyError):
                self.failure = None
                self.changed.notify()
                raise failure
            return None

    def close(self) -> None:
        with self.changed:
            self.is_closed = True
            self.changed.notify()
        self.filler.join()


def close_unless_forked(pid: int, close: Callable[[], None]) -> None:
    if pid == os.getpid():
        in_background(close)


class RemotePool(Source):
    def __init__(self, size: int, max_sessions: int, model: RemoteHandle, is_template: bool):
        if is_template:
            model.check_free()
            model.session.started_link()
        self.stock = Stock(size, model, is_template)
        self.max_sessions = max_sessions or math.inf
        self.taken: weakref.WeakSet[RemoteHandle] = weakref.WeakSet()
        self.lock = threading.Lock()
        self.listener = Listener(self)
        close = partial(close_unless_forked, os.getpid(), self.stock.close)
        weakref.finalize(self, close).atexit = False
        close_at_exit(self.close)

    def for_other_processes(self) -> Source:
        return self.listener.source()

    def room(self) -> float:
        return self.max_sessions - sum(bool(each.session.link) for each in self.taken)

    def ready(self) -> int:
        with self.lock:
            return int(max(min(len(self.stock.handles), self.room()), 0))

    def take_now(self, deadline: float, timeout: float | None) -> RemoteHandle | None:
        with self.lock:
            is_full = self.room() <= 0 and not self.stock.is_closed
            if not is_full and (handle := self.stock.take()):
                self.taken.add(handle)
                return handle
        if time.monotonic() < deadline:
            return None
        why = f"the limit is {self.max_sessions} sessions" if is_full else self.stock.failure
        raise TimeoutError(f"no executor was ready within {timeout} s{f': {why}' if why else ''}")

    def take(self, timeout: float | None) -> RemoteHandle:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not (handle := self.take_now(deadline, timeout)):
            time.sleep(LOOK_SECONDS)
        return handle

    async def take_async(self, timeout: float | None) -> RemoteHandle:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not (handle := self.take_now(deadline, timeout)):
            await asyncio.sleep(LOOK_SECONDS)
        return handle

    def close(self) -> None:
        self.listener.close()
        self.stock.close()
