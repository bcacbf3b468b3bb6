"""Getting a session: from cold, from a pool, and back from a crash."""

import time
from collections.abc import Iterator
from functools import partial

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


def restore(stage: Stage) -> Iterator[Row]:
    size = stage.size(1000, 100) * 10**6
    autogen, ours = started([stage.autogen(), stage.cellkeep(BUNDLED)])

    def recover(client: Client, make: str) -> float:
        if client is autogen:
            return client.time("restart") + client.time_block("print(6 * 7)", "42")
        client.run(f"data = None\ndata = {make}\ndata[-1] = 7")
        time.sleep(SETTLE_SECONDS)
        crash = client.run("data[-1] = 0; import os; os.kill(os.getpid(), 9)", status="died")
        expect(client, "the state", crash["state"], "restored")
        return float(crash["times"][0]) + client.time_block(
            "print(len(data), data[-1])", f"{size} 7"
        )

    # NumPy asks for huge pages, which make a fork far cheaper.
    for kind, make in (
        ("in NumPy", f"__import__('numpy').ones({size}, 'uint8')"),
        ("in small pages", f"bytearray(b'1') * {size}"),
    ):
        restart, figure = interleave([autogen, ours], stage.size(3, 1), partial(recover, make=make))
        restart.name = f"{AUTOGEN}'s restart alone"
        work = f"Crash, restore, next block: {size / 1e9:g} GB {kind}"
        yield Row(work, figure, [restart], ratio=20)
