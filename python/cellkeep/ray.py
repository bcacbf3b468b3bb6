"""A pool across a Ray cluster. Each node has a template, and keeps the sessions made from it."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _pool
from ._adapters import Keywords, needs_extra, with_defaults
from ._errors import NotStartedError
from ._ray_files import OPERATIONS_WITH_A_FILE, begin_with_file
from ._relay import Line, LostError, RelayHandle, RelaySource
from ._sync import Executor

with needs_extra("ray"):
    import ray
    from ray.exceptions import ActorUnschedulableError, RayActorError

    from ._ray_actors import Directory, Recipe, start_actor

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["AsyncPool", "Pool"]

GONE = (RayActorError, ActorUnschedulableError)


@dataclass(frozen=True)
class Taker:
    """A process, to one pool. Should it die, its `presence` fails, and its sessions are stopped."""

    presence: Any
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


takers: dict[str, Taker] = {}


@dataclass
class NodeLine(Line):
    node_id: str
    actor: Any
    taker: Taker

    async def call_as_it_is(self, method: str, *arguments: Any) -> Any:
        try:
            reply = await self.actor.call.remote(self.taker.name, method, arguments)
        except GONE:
            raise LostError(f"the Ray node {self.node_id} was lost, or its pool closed") from None
        return reply.outcome()

    async def call(self, method: str, *arguments: Any) -> Any:
        if method == "begin" and arguments[1].name in OPERATIONS_WITH_A_FILE:
            return await begin_with_file(self.call_as_it_is, *arguments)
        value = await self.call_as_it_is(method, *arguments)
        is_description = method == "ask" and arguments[1] == "describe"
        return {**value, "node": self.node_id} if is_description else value


class ClusterSource(RelaySource):
    def __init__(self, recipe: Recipe) -> None:
        self.id = uuid.uuid4().hex
        if not ray.is_initialized():
            raise NotStartedError("call ray.init() before you make a pool")
        # With its maker, which it cannot outlive anyway, so that no other node's loss ends it.
        here = ray.get_runtime_context().get_node_id()
        self.directory = start_actor(Directory, here, [ray.put(recipe)], recipe.max_sessions)
        self.directory.watch_cluster.remote()
        self.maker: int | None = os.getpid()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "maker": None}

    async def take_there(self, timeout: float | None) -> RelayHandle:
        try:
            if self.id not in takers:
                takers[self.id] = Taker(self.directory.forever.remote())
            taker = takers[self.id]
            reply = await self.directory.take.remote(taker.name, [taker.presence], timeout)
        except GONE:
            takers.pop(self.id, None)
            raise NotStartedError("the pool is closed") from None
        node_id, actor, session_id = reply.outcome()
        return RelayHandle(NodeLine(node_id, actor, taker), session_id)

    async def ready_there(self) -> int:
        with suppress(*GONE):
            return int(await self.directory.ready.remote())
        return 0

    def close(self) -> None:
        if self.maker != os.getpid() or not ray.is_initialized():
            return
        with suppress(*GONE):
            ray.get(self.directory.close.remote())
        ray.kill(self.directory)
        takers.pop(self.id, None)


class OnRay(_pool.BasePool):
    def __init__(
        self,
        size: int = _pool.DEFAULT_SIZE,
        *,
        prepare: Callable[[Executor], object] | None = None,
        max_sessions: int | None = None,
        **options: Unpack[Keywords],
    ) -> None:
        """Begin to prepare each node that has a processor, and each that joins later.

        `prepare` is called there with the node's template. `size` and `max_sessions` are for each.
        """
        _pool.check_counts(size, max_sessions)
        if not (prepare is None or callable(prepare)):
            raise TypeError("prepare must be a function that takes an executor")
        self._attach(ClusterSource(Recipe(size, max_sessions, prepare, with_defaults(options))))


class Pool(OnRay, _pool.Pool):
    """Any task or actor that is passed it may take from it. `close` ends all its sessions."""


class AsyncPool(OnRay, _pool.AsyncPool):
    """`Pool` for asyncio."""
