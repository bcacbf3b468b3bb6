"""Executors that are started ahead of need."""

from __future__ import annotations

import asyncio
import operator
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._async import AsyncExecutor
from ._base import BaseExecutor, new_handle
from ._errors import InvalidError, UnsupportedError
from ._handle import Handle
from ._local import LocalHandle
from ._local_pool import LocalPool
from ._operations import Operation
from ._options import Options
from ._pool_source import Source
from ._sync import Executor
from ._tools import Approve, Toolbox, Tools

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

DEFAULT_SIZE = 2


def check_counts(size: int, max_sessions: int | None) -> None:
    """ctypes would wrap a number that is out of range around."""
    if not 0 < operator.index(size) < 2**32:
        raise InvalidError(f"a pool cannot hold {size} executors")
    if max_sessions is not None and not 0 < operator.index(max_sessions) < 2**32:
        raise InvalidError(f"max_sessions is 1 or more, or None; not {max_sessions}")


def open_remote(size: int, max_sessions: int, model: Handle, is_template: bool) -> Source:
    from ._remote.handle import RemoteHandle
    from ._remote.pool import RemotePool

    if not isinstance(model, RemoteHandle):
        raise UnsupportedError("a template must be an executor that this process runs itself")
    return RemotePool(size, max_sessions, model, is_template)


def open_source(
    size: int, max_sessions: int, template: BaseExecutor | None, keywords: Mapping[str, Any]
) -> Source:
    options = {name: value for name, value in keywords.items() if value is not None}
    if template is None:
        toolbox = Toolbox.of(options.pop("tools", None), options.pop("approve", None))
        if not options.keys() & {"url", "token"}:
            return LocalPool.of_options(size, max_sessions, options, toolbox)
        url, token = options.pop("url", None), options.pop("token", None)
        model = new_handle(url, token, {"temporary_work_dir": True, **options}, toolbox)
        return open_remote(size, max_sessions, model, is_template=False)
    if not isinstance(template, BaseExecutor):
        raise TypeError(f"a template is a started executor, not {type(template).__name__}")
    if options:
        raise InvalidError(f"give {', '.join(options)} to the template, and not to its pool")
    if not isinstance(template._handle, LocalHandle):
        return open_remote(size, max_sessions, template._handle, is_template=True)
    return LocalPool.of_template(size, max_sessions, template._handle)


def seeding(seed: int | None) -> Operation[None] | None:
    if seed is None:
        return None
    if not 0 <= operator.index(seed) < 2**32:
        raise InvalidError(f"a seed is from 0 to {2**32 - 1}, not {seed}")
    return Operation("seed", lambda data: None, seed=operator.index(seed))


class BasePool:
    def __init__(
        self,
        size: int = DEFAULT_SIZE,
        *,
        template: BaseExecutor | None = None,
        max_sessions: int | None = None,
        tools: Tools | None = None,
        approve: Approve | None = None,
        url: str | None = None,
        token: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Begin to start `size` executors, each with `preload` run and a work directory.

        Or each is an isolated fork of `template`, which does nothing else until the pool closes.
        A `take` waits while `max_sessions` that were taken have not stopped.
        """
        check_counts(size, max_sessions)
        keywords = {"tools": tools, "approve": approve, "url": url, "token": token, **options}
        self._attach(open_source(size, max_sessions or 0, template, keywords))

    def _attach(self, source: Source) -> None:
        self._first_source = source
        self._pid = os.getpid()

    @classmethod
    def _adopt(cls, source: Source) -> Self:
        pool = cls.__new__(cls)
        pool._attach(source)
        return pool

    @property
    def _source(self) -> Source:
        source = self._first_source
        return source if self._pid == os.getpid() else source.for_other_processes()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._adopt, (self._first_source.for_other_processes(),)

    @property
    def ready(self) -> int:
        """How many can be taken at once."""
        return self._source.ready()


class Pool(BasePool):
    """Keeps executors started, and refills in the background.

    Any thread may take from it, and so may any process that inherits it or is sent it.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def take(self, timeout: float | None = None, *, seed: int | None = None) -> Executor:
        """A started executor. It is the caller's to stop, and never returns to the pool.

        With a `seed`, it has the random states of a fork with that seed.
        """
        operation = seeding(seed)
        executor = Executor._adopt(self._source.take(timeout))
        try:
            if operation:
                executor._perform(operation)
        except BaseException:
            executor.stop()
            raise
        return executor

    def close(self) -> None:
        """Stop the executors that nobody took. In another process than the pool's, do nothing."""
        self._source.close()


class AsyncPool(BasePool):
    """`Pool` for asyncio."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def take(self, timeout: float | None = None, *, seed: int | None = None) -> AsyncExecutor:
        operation = seeding(seed)
        executor = AsyncExecutor._adopt(await self._source.take_async(timeout))
        try:
            if operation:
                await executor._perform(operation)
        except BaseException:
            await executor.stop()
            raise
        return executor

    async def close(self) -> None:
        await asyncio.to_thread(self._source.close)
