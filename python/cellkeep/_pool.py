"""Executors that are started ahead of need."""

from __future__ import annotations

import asyncio
import math
import os
import threading
import time
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ._async import AsyncExecutor
from ._errors import BusyError, InvalidError, NotStartedError
from ._handle import Handle
from ._native import call, close_at_exit, lib
from ._options import Options, native_options
from ._sync import Executor

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# A pool has no descriptor to watch, and a wait inside C would be deaf to Ctrl-C.
RETRY_SECONDS = 0.005


def free_pool(owner: int, pointer: int) -> None:
    if os.getpid() == owner:  # A forked child has the pool's memory, but not its thread.
        lib.cellkeep_pool_free(pointer)


class BasePool:
    def __init__(self, size: int, **options: Unpack[Options]) -> None:
        """Begin to start `size` executors, each with `preload` run and a work directory."""
        if not 0 <= size < 2**32:  # ctypes would wrap it round.
            raise InvalidError(f"a pool cannot hold {size} executors")
        self._native: int = call(lib.cellkeep_pool_new, native_options(options), size)
        self._free = weakref.finalize(self, free_pool, os.getpid(), self._native)
        self._free.atexit = False  # Without the lock, it could pull the pool from under a thread.
        self._lock = threading.Lock()
        self._closed = False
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

    def _attempts(self, timeout: float | None) -> Iterator[Handle | None]:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            yield self._take_now()
            if time.monotonic() >= deadline:
                raise TimeoutError(f"no executor was ready within {timeout} s")

    def _take_now(self) -> Handle | None:
        with self._lock:
            if self._closed:
                raise NotStartedError("the pool is closed")
            try:
                return Handle(call(lib.cellkeep_pool_take, self._native, 0))
            except BusyError:
                return None


class Pool(BasePool):
    """Keeps executors started, and refills in the background. Any thread may take from it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def take(self, timeout: float | None = None) -> Executor:
        """A started executor. It is the caller's to stop, and never returns to the pool."""
        attempts = self._attempts(timeout)
        while not (handle := next(attempts)):
            time.sleep(RETRY_SECONDS)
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
        attempts = self._attempts(timeout)
        while not (handle := next(attempts)):
            await asyncio.sleep(RETRY_SECONDS)
        return AsyncExecutor._adopt(handle)

    async def close(self) -> None:
        await asyncio.to_thread(self._close)
