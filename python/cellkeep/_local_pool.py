"""The pool that the C library fills in this process."""

from __future__ import annotations

import asyncio
import math
import os
import select
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ._errors import BusyError, NotStartedError
from ._local import LocalHandle, executor_options
from ._native import call, close_at_exit, lib
from ._pool_source import Source
from ._record import Record
from ._relay_socket import Listener
from ._tools import Toolbox

# poll() takes no longer a wait than about 24 days.
LONGEST_WAIT_SECONDS = 3600.0


def free_pool(owner: int, pointer: int, template: LocalHandle | None) -> None:
    if os.getpid() == owner:  # A forked child has the pool's memory, but not its thread.
        lib.cellkeep_pool_free(pointer)
        if template:
            template.loan = None


class LocalPool(Source):
    def __init__(
        self,
        pointer: int,
        toolbox: Toolbox,
        record: Record,
        max_sessions: int,
        template: LocalHandle | None,
    ) -> None:
        self.native = pointer
        self.toolbox = toolbox
        self.record = record
        self.free = weakref.finalize(self, free_pool, os.getpid(), pointer, template)
        self.free.atexit = False  # Without the lock, it could pull the pool from under a thread.
        lib.cellkeep_pool_set_max_sessions(pointer, max_sessions)
        # A copy outlasts `close`, which it tells of.
        self.fd = os.dup(lib.cellkeep_pool_fd(pointer))
        weakref.finalize(self, os.close, self.fd).atexit = False
        self.lock = threading.Lock()
        self.closing = threading.Lock()
        self.is_closed = False
        # Only the first in each line watches the descriptor, so a crowd costs no more than one.
        self.line_of_threads = threading.Lock()
        self.lines_of_tasks: weakref.WeakValueDictionary[object, asyncio.Lock]
        self.lines_of_tasks = weakref.WeakValueDictionary()
        self.listener = Listener(self)
        close_at_exit(self.close)

    @classmethod
    def of_options(
        cls, size: int, max_sessions: int, options: Mapping[str, Any], toolbox: Toolbox
    ) -> LocalPool:
        pointer = call(lib.cellkeep_pool_new, executor_options(options, toolbox), size)
        record = Record(options.get("preload"), is_started=True)
        return cls(pointer, toolbox, record, max_sessions, None)

    @classmethod
    def of_template(cls, size: int, max_sessions: int, template: LocalHandle) -> LocalPool:
        with template.unlent():
            description = template.describe()
            pointer = call(lib.cellkeep_pool_new_from_template, template.native, size)
            toolbox, record = template.tool_server.toolbox, template.record.fork(None)
            pool = cls(pointer, toolbox, record, max_sessions, template)
            template.lend(pool, description)
        return pool

    def for_other_processes(self) -> Source:
        return self.listener.source()

    def ready(self) -> int:
        with self.lock:
            return 0 if self.is_closed else int(lib.cellkeep_pool_ready(self.native))

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
        self.listener.close()
        with self.closing:  # So that each caller finds the template free afterwards.
            self.free()

    def take_now(self) -> LocalHandle:
        with self.lock:
            if self.is_closed:
                raise NotStartedError("the pool is closed")
            pointer = call(lib.cellkeep_pool_take, self.native, 0)
            return LocalHandle(pointer, self.toolbox, self.record.fork(None))

    def take_at_last(self, timeout: float | None) -> LocalHandle:
        try:
            return self.take_now()
        except BusyError as error:
            reason = f": {error}" if "limit" in str(error) else ""
            raise TimeoutError(f"no executor was ready within {timeout} s{reason}") from None

    def take(self, timeout: float | None) -> LocalHandle:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        readable = select.poll()
        readable.register(self.fd, select.POLLIN)

        def patience() -> float:
            return min(max(deadline - time.monotonic(), 0), LONGEST_WAIT_SECONDS)

        # A wait inside C would be deaf to Ctrl-C.
        while patience():
            if not self.line_of_threads.acquire(timeout=patience()):
                continue
            try:
                while patience():
                    with suppress(BusyError):
                        return self.take_now()
                    readable.poll(1000 * patience())
            finally:
                self.line_of_threads.release()
        return self.take_at_last(timeout)

    async def take_in_turn(self) -> LocalHandle:
        loop = asyncio.get_running_loop()
        async with self.lines_of_tasks.setdefault(loop, asyncio.Lock()):
            while True:
                with suppress(BusyError):
                    return self.take_now()
                woken = asyncio.Event()
                loop.add_reader(self.fd, woken.set)
                try:
                    await woken.wait()
                finally:
                    loop.remove_reader(self.fd)

    async def take_async(self, timeout: float | None) -> LocalHandle:
        with suppress(asyncio.TimeoutError):
            return await asyncio.wait_for(self.take_in_turn(), timeout)
        return self.take_at_last(timeout)
