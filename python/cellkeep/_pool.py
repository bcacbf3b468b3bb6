"""Executors that are started ahead of need."""

from __future__ import annotations

import asyncio
import math
import os
import select
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ._async import AsyncExecutor
from ._errors import BusyError, InvalidError, NotStartedError
from ._local import LocalHandle, executor_options
from ._native import call, close_at_exit, lib
from ._options import Options
from ._record import Record
from ._sync import Executor
from ._tools import Approve, Toolbox, Tools

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# poll() takes no longer a wait than about 24 days.
LONGEST_WAIT_SECONDS = 3600.0


def free_pool(owner: int, pointer: int) -> None:
    if os.getpid() == owner:  # A forked child has the pool's memory, but not its thread.
        lib.cellkeep_pool_free(pointer)


class BasePool:
    def __init__(
        self,
        size: int,
        *,
        tools: Tools | None = None,
        approve: Approve | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Begin to start `size` executors, each with `preload` run and a work directory."""
        if not 0 <= size < 2**32:  # ctypes would wrap it round.
            raise InvalidError(f"a pool cannot hold {size} executors")
        self._toolbox = Toolbox.of(tools, approve)
        native = executor_options(options, self._toolbox)
        self._native: int = call(lib.cellkeep_pool_new, native, size)
        self._free = weakref.finalize(self, free_pool, os.getpid(), self._native)
        self._free.atexit = False  # Without the lock, it could pull the pool from under a thread.
        self._lock = threading.Lock()
        self._closed = False
        self._record = Record(options.get("preload"), is_started=True)
        close_at_exit(self._close)

    @property
    def ready(self) -> int:
        """How many can be taken at once."""
        with self._lock:
            return 0 if self._closed else int(lib.cellkeep_pool_ready(self._native))

    def _close(self) -> None:
        with self._lock:
            self._closed = True
        self._free()

    @contextmanager
    def _open_pool(self) -> Iterator[int]:
        with self._lock:
            if self._closed:
                raise NotStartedError("the pool is closed")
            yield self._native

    @contextmanager
    def _descriptor(self) -> Iterator[int]:
        """A copy for one waiter: it outlasts `close`, and asyncio allows one reader on each."""
        with self._open_pool() as pool:
            fd = os.dup(lib.cellkeep_pool_fd(pool))
        try:
            yield fd
        finally:
            os.close(fd)

    def _take_now(self) -> LocalHandle | None:
        with self._open_pool() as pool:
            try:
                pointer = call(lib.cellkeep_pool_take, pool, 0)
                return LocalHandle(pointer, self._toolbox, self._record.fork(None))
            except BusyError:
                return None


def waits(timeout: float | None) -> Iterator[float]:
    """How long each wait may be, until the time is up."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        yield min(left, LONGEST_WAIT_SECONDS)
    raise TimeoutError(f"no executor was ready within {timeout} s")


class Pool(BasePool):
    """Keeps executors started, and refills in the background. Any thread may take from it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def take(self, timeout: float | None = None) -> Executor:
        """A started executor. It is the caller's to stop, and never returns to the pool."""
        seconds = waits(timeout)
        # A wait inside C would be deaf to Ctrl-C.
        while not (handle := self._take_now()):
            with self._descriptor() as fd:
                poller = select.poll()
                poller.register(fd, select.POLLIN)
                poller.poll(1000 * next(seconds))
        return Executor._adopt(handle)

    def close(self) -> None:
        """Stop the executors that nobody took."""
        self._close()


class AsyncPool(BasePool):
    """`Pool` for asyncio."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def take(self, timeout: float | None = None) -> AsyncExecutor:
        seconds, loop = waits(timeout), asyncio.get_running_loop()
        while not (handle := self._take_now()):
            with self._descriptor() as fd:
                woken = asyncio.Event()
                timer = loop.call_later(next(seconds), woken.set)
                loop.add_reader(fd, woken.set)
                try:
                    await woken.wait()
                finally:
                    loop.remove_reader(fd)
                    timer.cancel()
        return AsyncExecutor._adopt(handle)

    async def close(self) -> None:
        await asyncio.to_thread(self._close)
