"""Getting a session: from cold, from a pool, and back from a crash."""

import time
from collections.abc import Iterator

from ..clients import Client, expect
from ..figures import Figure, Row, interleave, rows
from ..stage import AUTOGEN, BUNDLED, STOCK, Stage, started

PRELOAD = "import pandas as pd, matplotlib.pyplot as plt"
USE_PRELOAD = "print(pd.__name__, plt.__name__)", "pandas matplotlib.pyplot"
# Lets one contender's work in the background end before the next is timed.
SETTLE_SECONDS = 0.25


def cold_start(stage: Stage) -> Iterator[Row]:
    def cycle(client: Client) -> float:
        return client.time("start") + client.time_block("print(6 * 7)", "42") + client.time("stop")

    clients = stage.field(STOCK, BUNDLED)
    interleave(clients, 1, cycle)
    figures = interleave(clients, stage.size(5, 1), cycle)
    yield from rows("Start, one block, stop", figures[2:], figures[:2], [None, 2.5])


def pool(stage: Stage) -> Iterator[Row]:
    autogen = stage.autogen()
    pools = [stage.cellkeep(kernel, {"preload": PRELOAD}) for kernel in (STOCK, BUNDLED)]
    refills = {client: Figure(client.name, []) for client in pools}
    for client in pools:
        client.ask("fill", size=1)

    def first_result(client: Client) -> float:
        time.sleep(SETTLE_SECONDS)
        if client is autogen:
            code, output = USE_PRELOAD
            seconds = client.time("start") + client.time_block(f"{PRELOAD}\n{code}", output)
        else:
            seconds = client.time("take") + client.time_block(*USE_PRELOAD)
            refills[client].samples.append(seconds + client.time("fill"))
        client.ask("stop")
        return seconds

    figures = interleave([autogen, *pools], stage.size(3, 1), first_result)
    yield from rows("A pooled session with pandas and pyplot", figures[1:], figures[:1], [None, 50])
    yield from rows("Making another for the pool", refills.values(), figures[:1], [None, None])


def docker_pool(stage: Stage) -> Iterator[Row]:
    options = {**stage.in_docker(), "preload": PRELOAD}
    pools = [
        stage.cellkeep(BUNDLED, options, "from an image"),
        stage.cellkeep(BUNDLED, {**options, "portable": "on"}, "importing in each"),
    ]
    for client in pools:
        client.ask("fill", size=1)

    def refill(client: Client) -> float:
        seconds = client.time("take") + client.time_block(*USE_PRELOAD) + client.time("fill")
        client.ask("stop")
        return seconds

    warm, cold = interleave(pools, stage.size(5, 1), refill)
    yield Row("Making another for a Docker pool with pandas and pyplot", warm, [cold], 4)


def crash(client: Client, make: str, size: int) -> tuple[float, float]:
    """The times of a block that kills Python, and of the next."""
    client.run(f"data = None\ndata = {make}\ndata[-1] = 7")
    time.sleep(2 * SETTLE_SECONDS)
    answer = client.run("data[-1] = 0; import os; os.kill(os.getpid(), 9)", status="died")
    expect(client, "the state", answer["state"], "restored")
    after = client.time_block("print(len(data), data[-1])", f"{size} 7")
    time.sleep(SETTLE_SECONDS)
    return answer["times"][0], after


def restore(stage: Stage) -> Iterator[Row]:
    size = stage.size(1000, 100) * 10**6
    autogen, ours = started([stage.autogen(), stage.cellkeep(BUNDLED)])
    # NumPy asks for huge pages, which make a fork far cheaper.
    makers = {
        "in NumPy": f"__import__('numpy').ones({size}, 'uint8')",
        "in small pages": f"bytearray(b'1') * {size}",
    }
    restart = f"{AUTOGEN}'s restart alone"
    with_block = {way: Figure(BUNDLED, []) for way in makers} | {restart: Figure(restart, [])}

    def recover(way: str) -> float:
        if way == restart:
            seconds, after = autogen.time("restart"), autogen.time_block("print(6 * 7)", "42")
        else:
            seconds, after = crash(ours, makers[way], size)
        with_block[way].samples.append(seconds + after)
        return seconds

    peer, *figures = interleave([restart, *makers], stage.size(3, 1), recover)
    for way, figure in zip(makers, figures, strict=True):
        work = f"Crash and restore, {size / 1e9:g} GB {way}"
        yield Row(work, Figure(BUNDLED, figure.samples), [peer], ratio=20)
        yield Row(f"{work}, and a block at once", with_block[way], [with_block[restart]])
