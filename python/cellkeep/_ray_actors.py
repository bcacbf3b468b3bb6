"""The actors of a pool on Ray: one on each node, and one that chooses among them."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ._adapters import naming_other_places
from ._errors import UnavailableError
from ._pool import Pool
from ._ray_files import ClientWithFiles
from ._relay_server import Reply
from ._sync import Executor

SCAN_SECONDS = 5
# Each session has a call or two that wait, and Ray's default would let those hold up all others.
MOST_CALLS = 1_000_000

log = logging.getLogger("cellkeep.ray")


@dataclass(frozen=True)
class Recipe:
    size: int
    max_sessions: int | None
    prepare: Callable[[Executor], object] | None
    keywords: dict[str, Any]


def start_actor(kind: type, node_id: str, *arguments: Any) -> Any:
    """It claims no processor, since the work is done by processes that Ray does not know of."""
    placement = NodeAffinitySchedulingStrategy(node_id, soft=False)
    actor_class: Any = ray.remote(kind)
    return actor_class.options(
        num_cpus=0, max_concurrency=MOST_CALLS, scheduling_strategy=placement
    ).remote(*arguments)


class Actor:
    def __init__(self) -> None:
        self.tasks: set[asyncio.Task[None]] = set()

    def keep_running(self, work: Coroutine[Any, Any, None]) -> None:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)

    async def forever(self) -> None:
        """Whoever waits for this call is told when the actor, or the call's maker, has died."""
        await asyncio.Event().wait()


class Node(Actor):
    def __init__(self) -> None:
        super().__init__()
        self.template: Executor | None = None
        self.pool: Pool | None = None
        self.clients: dict[str, ClientWithFiles] = {}

    def open_pool(self, recipe: Recipe) -> None:
        if not recipe.prepare:
            self.pool = Pool(recipe.size, max_sessions=recipe.max_sessions, **recipe.keywords)
            return
        self.template = Executor(**recipe.keywords)
        with naming_other_places():
            self.template.start()
        recipe.prepare(self.template)
        self.pool = Pool(recipe.size, max_sessions=recipe.max_sessions, template=self.template)

    async def start(self, recipe: Recipe) -> None:
        await asyncio.to_thread(self.open_pool, recipe)

    async def stop(self) -> None:
        await asyncio.gather(*(client.release_all() for client in self.clients.values()))
        if self.pool:
            await asyncio.to_thread(self.pool.close)
        if self.template:
            await asyncio.to_thread(self.template.stop)

    async def ready(self) -> int:
        return self.pool.ready if self.pool else 0

    async def outlive(self, name: str, presence: Any) -> None:
        with suppress(RayError):
            await presence
        await self.clients.pop(name).release_all()

    async def take(self, name: str, presence: list[Any], timeout: float | None) -> Reply:
        """`presence` is in a list, or Ray would wait for it."""
        assert self.pool
        if name not in self.clients:
            self.clients[name] = ClientWithFiles(self.pool._source.take_async)
            self.keep_running(self.outlive(name, presence[0]))
        return await self.clients[name].answer("take", timeout)

    async def until_stopped(self, name: str, session_id: int) -> None:
        if name in self.clients and (session := self.clients[name].sessions.get(session_id)):
            await session.stopped.wait()

    async def call(self, name: str, method: str, arguments: tuple[Any, ...]) -> Reply:
        return await self.clients[name].answer(method, *arguments)


@dataclass(eq=False)
class Member:
    node_id: str
    actor: Any = field(repr=False)
    is_ready: bool = False
    sessions: int = 0


class Directory(Actor):
    """It owns the nodes' actors, so they end with it."""

    def __init__(self, recipe: list[Any], max_sessions: int | None) -> None:
        """`recipe` holds a reference, so that a failure to load it is a node's, and is told."""
        super().__init__()
        self.recipe = recipe[0]
        self.max_sessions = max_sessions or math.inf
        self.members: dict[str, Member] = {}
        # A node that could not be prepared is left alone, until a taker has been told why.
        self.failures: dict[str, str] = {}
        self.changed = asyncio.Event()
        self.is_closed = False

    def announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    async def scan(self) -> None:
        for node in await asyncio.to_thread(ray.nodes):
            node_id = node["NodeID"]
            is_new = node_id not in self.members and node_id not in self.failures
            if node["Alive"] and node["Resources"].get("CPU") and is_new and not self.is_closed:
                self.members[node_id] = Member(node_id, start_actor(Node, node_id))
                self.keep_running(self.attend(self.members[node_id]))

    async def watch_cluster(self) -> None:
        while True:
            with suppress(RayError):
                await self.scan()
            await asyncio.sleep(SCAN_SECONDS)

    async def attend(self, member: Member) -> None:
        try:
            await member.actor.start.remote(self.recipe)
            member.is_ready = True
            self.announce()
            await member.actor.forever.remote()
        except RayError as error:
            if not (member.is_ready or self.is_closed):
                cause = getattr(error, "cause", None) or error
                self.failures[member.node_id] = failure = f"{type(cause).__name__}: {cause}"
                log.warning("cannot prepare the node %s: %s", member.node_id, failure)
        del self.members[member.node_id]
        self.announce()
        with suppress(RayError):
            await member.actor.stop.remote()
        ray.kill(member.actor)

    def choose(self, refusals: dict[Member, Exception]) -> Member | None:
        """None is a reason to wait."""
        if self.failures and not self.members:
            # A node that was dying says less than one on which the preparing itself failed.
            node_id, failure = min(
                self.failures.items(), key=lambda each: each[1].startswith("ActorDiedError")
            )
            self.failures = {}
            raise UnavailableError(f"cannot prepare the node {node_id}: {failure}")
        untried = [member for member in self.members.values() if member not in refusals]
        if refusals and not untried:
            raise next(iter(refusals.values()))
        with_room = [
            each for each in untried if each.is_ready and each.sessions < self.max_sessions
        ]
        return min(with_room, key=lambda member: member.sessions, default=None)

    async def count_until_stopped(self, member: Member, name: str, session_id: int | None) -> None:
        with suppress(RayError):
            if session_id:
                await member.actor.until_stopped.remote(name, session_id)
        member.sessions -= 1
        self.announce()

    def timed_out(self, timeout: float | None) -> TimeoutError:
        is_full = any(member.is_ready for member in self.members.values())
        reason = "each node is at its limit of sessions" if is_full else "no node is prepared"
        return TimeoutError(f"no executor was ready within {timeout} s: {reason}")

    async def take(self, name: str, presence: list[Any], timeout: float | None) -> Reply:
        """Gives the node's id and actor, and the session's id there."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + (timeout or 0)
        refusals: dict[Member, Exception] = {}
        while True:
            left = None if timeout is None else max(deadline - clock(), 0)
            try:
                member = self.choose(refusals)
            except Exception as error:
                return Reply(error=error)
            if not member:
                if left == 0:
                    return Reply(error=self.timed_out(timeout))
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self.changed.wait(), left)
                continue
            member.sessions += 1
            try:
                reply: Reply = await member.actor.take.remote(name, presence, left)
            except RayError:
                reply = Reply(error=UnavailableError(f"the Ray node {member.node_id} was lost"))
            self.keep_running(self.count_until_stopped(member, name, reply.value))
            if not reply.error:
                return Reply((member.node_id, member.actor, reply.value))
            refusals[member] = reply.error

    async def ready(self) -> int:
        counts = [
            member.actor.ready.remote() for member in self.members.values() if member.is_ready
        ]
        answers = await asyncio.gather(*counts, return_exceptions=True)
        return sum(answer for answer in answers if isinstance(answer, int))

    async def close(self) -> None:
        self.is_closed = True
        stops = [member.actor.stop.remote() for member in self.members.values() if member.is_ready]
        await asyncio.gather(*stops, return_exceptions=True)
