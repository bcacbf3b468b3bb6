"""Isolated forks of one template, as in training and evaluation: how fast, how many, how long."""

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil

from .. import episode_peer
from ..clients import Client, expect
from ..figures import Figure, Row, amount, interleave
from ..processes import is_alive, proportional_memory
from ..stage import AUTOGEN, BUILD, BUNDLED, Skipped, Stage
from .crowds import IDLE_BYTES, IDLE_SECONDS
from .lifecycle import SETTLE_SECONDS

AT_ONCE = psutil.cpu_count() or 1
# With its page tables and namespaces, which are in no process's share.
ROOM_FOR_A_FORK = 12 * 10**6
LEFTOVER_SECONDS = 120
PARTS = 10  # Of a long run. The first, which has the warming up, is left out.
NOISE = 1.1


def contender(stage: Stage, name: str, *arguments: str) -> Client:
    return stage.launch(name, [sys.executable, "-P", episode_peer.__file__, *arguments])


def isolated(stage: Stage) -> Client:
    return contender(stage, BUNDLED, "isolated", str(BUILD / "packaging" / "libcellkeep.so.0"))


def rate(stage: Stage) -> Iterator[Row]:
    many = stage.size(40, 6, "episodes")
    counts = {
        isolated(stage): many,
        contender(stage, "an unisolated os.fork of IPython", "bare-fork"): many,
        contender(stage, "a container each", "containers", stage.in_docker()["image"]): AT_ONCE,
        contender(stage, AUTOGEN, "autogen"): AT_ONCE,
    }

    def each_episode(client: Client) -> float:
        time.sleep(SETTLE_SECONDS)
        return client.time("episodes", count=counts[client], at_once=AT_ONCE) / counts[client]

    for client in list(counts)[:2]:
        client.ask("episodes", count=AT_ONCE, at_once=AT_ONCE)
    ours, *others = interleave(list(counts), stage.size(3, 1), each_episode)
    yield Row(f"An isolated episode of three pandas blocks, {AT_ONCE} at once", ours, others, 1 / 4)


def readiness(stage: Stage) -> Iterator[Row]:
    bare = contender(stage, "a bare fork into namespaces that reads a CSV", "bare-namespaces")
    clients = [isolated(stage), bare]

    def fork(client: Client) -> float:
        time.sleep(SETTLE_SECONDS / 5)
        return float(client.ask("fork")["value"])

    first, _ = interleave(clients, 1, fork)
    ours, other = interleave(clients, stage.size(20, 4), fork)
    yield Row("An isolated fork, ready for its first block", ours, [other], 1 / 2)
    yield Row("A template's first isolated fork", first)


def holdings(client: Client) -> tuple[int, int, int]:
    """The memory of all its processes, and its own descriptors and threads."""
    time.sleep(IDLE_SECONDS)
    own = psutil.Process(client.pid)
    return proportional_memory([own, *client.descendants()]), own.num_fds(), own.num_threads()


def kill(client: Client, temporary: Path) -> float:
    """Returns how long it took for all that the client had made to go."""
    left, begun = client.descendants(), time.perf_counter()
    client.process.kill()
    while (left or os.listdir(temporary)) and time.perf_counter() - begun < LEFTOVER_SECONDS:
        time.sleep(0.05)
        while left and not is_alive(left[-1]):
            left.pop()
    expect(client, "what is left", [*filter(is_alive, left), *os.listdir(temporary)], [])
    return time.perf_counter() - begun


def crowd(stage: Stage) -> Iterator[Row]:
    count = stage.size(1000, 20, "sessions")
    if psutil.virtual_memory().available < count * ROOM_FOR_A_FORK:
        raise Skipped(f"less than {amount(count * ROOM_FOR_A_FORK, 'bytes')} of memory is free")
    temporary = stage.folder()
    with mock.patch.dict(os.environ, TMPDIR=str(temporary)):
        client = isolated(stage)
    client.ask("fill", size=1)
    before = holdings(client)

    def for_each() -> list[float]:
        return [(now - then) / count for now, then in zip(holdings(client), before, strict=True)]

    work = f"{count} isolated forks alive"
    making = client.time("keep", count=count) / count
    yield Row(f"{work}: making each", Figure(BUNDLED, [making]))
    unused = Figure(BUNDLED, for_each()[:1], "bytes")
    yield Row(f"{work}: memory for each, unused", unused, under=IDLE_BYTES)
    write = "mine = {0}; print(open('mine', 'w').write('{0}') > 0)"
    client.ask("run_each", codes=[write.format(number) for number in range(count)])
    memory, descriptors, threads = for_each()
    used = Figure(BUNDLED, [memory], "bytes")
    yield Row(f"{work}: memory for each, after a block", used, under=IDLE_BYTES)
    yield Row(f"{work}: the client's descriptors for each", Figure(BUNDLED, [descriptors], "count"))
    yield Row(f"{work}: the client's threads for each", Figure(BUNDLED, [threads], "count"))
    outputs = client.ask("run_each", codes=["print(mine * 3, open('mine').read())"] * count)[
        "value"
    ]
    expect(client, "the outputs", outputs, [f"{number * 3} {number}\n" for number in range(count)])

    some, earlier = min(count, 20), holdings(client)[0]
    for code in episode_peer.BLOCKS:
        client.ask("run_each", codes=[code] * some)
    added = Figure(BUNDLED, [(holdings(client)[0] - earlier) / some], "bytes")
    yield Row(f"{work}: what an episode's three blocks add to one, with their history", added)
    gone = Figure(BUNDLED, [kill(client, temporary)])
    yield Row(f"{work}: all gone after SIGKILL of their client", gone)


def growth(stage: Stage) -> Iterator[Row]:
    part = max(stage.size(2000, 40, "episodes") // PARTS, 1)
    client, bare = isolated(stage), contender(stage, "bare", "bare-fork")
    ratios, held = [], []
    for _ in range(PARTS):
        ours = client.time("episodes", count=part, at_once=AT_ONCE) / part
        # The machine's own speed changes over so long a run.
        sample = min(part, 40)
        ratios.append(ours * sample / bare.time("episodes", count=sample, at_once=AT_ONCE))
        held.append((*holdings(client), len(client.descendants())))
    work = f"{part * PARTS} isolated episodes"
    early, late = Figure("early", ratios[1:4], "count"), Figure(BUNDLED, ratios[-3:], "count")
    yield Row(f"{work}: the time of the last, in bare forks", late, [early], 1 / NOISE)
    for place, name in enumerate(("memory", "descriptors", "threads", "processes")):
        samples = [float(each[place]) for each in held]
        early = Figure("early", samples[1:4], "count" if place else "bytes")
        late = Figure(BUNDLED, samples[-3:], early.unit)
        yield Row(f"{work}: {name} at the end", late, [early], 1 / NOISE)
