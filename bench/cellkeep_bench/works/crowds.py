"""Many sessions at once."""

import time
from collections.abc import Iterator

import psutil

from ..clients import Client, expect
from ..figures import Figure, Row, amount
from ..processes import cpu_seconds, is_alive, private_memory, resident
from ..stage import BUNDLED, STOCK, Skipped, Stage
from .lifecycle import PRELOAD, USE_PRELOAD

ROOM_FOR_A_SESSION = 70 * 10**6
IDLE_SECONDS = 2
IDLE_BYTES = 8e6
# "No CPU": reading the clocks and taking the order cost a little.
IDLE_PERCENT = 0.1
LEFTOVER_SECONDS = 30


def check_each(client: Client, count: int) -> None:
    """Every session keeps a value of its own."""
    client.ask("run_each", codes=[f"mine = {number}" for number in range(count)])
    outputs = client.ask("run_each", codes=["print(mine * 3)"] * count)["outputs"]
    expect(client, "the outputs", outputs, [f"{number * 3}\n" for number in range(count)])


def forks(stage: Stage) -> Iterator[Row]:
    client = stage.cellkeep(BUNDLED, {"preload": PRELOAD})
    unused, used = Figure(BUNDLED, [], "bytes"), Figure(BUNDLED, [], "bytes")

    def total() -> int:
        client.ask("fill", size=1)
        time.sleep(IDLE_SECONDS)
        return private_memory(client.descendants())

    before = total()
    for _ in range(stage.size(5, 2)):
        client.ask("take")
        unused.samples.append(total() - before)
        client.time_block(*USE_PRELOAD)
        used.samples.append(total() - before)
        before += int(used.samples[-1])
    yield Row("Private memory of an idle forked session, unused", unused, under=IDLE_BYTES)
    yield Row("Private memory of an idle forked session, after a block", used, under=IDLE_BYTES)


def sessions(stage: Stage) -> Iterator[Row]:
    count = stage.size(200, 10)
    if psutil.virtual_memory().available < count * ROOM_FOR_A_SESSION:
        raise Skipped(f"less than {amount(count * ROOM_FOR_A_SESSION, 'bytes')} of memory is free")
    for kernel in (STOCK, BUNDLED):
        client = stage.cellkeep(kernel)
        before = resident(client.pid)
        client.ask("start_many", count=count, at_once=2 * (psutil.cpu_count() or 1))
        check_each(client, count)
        each = Figure(kernel, [(resident(client.pid) - before) / count], "bytes")
        yield Row(f"{count} live sessions: client memory for each", each, under=300e3)
        client.ask("idle", seconds=1)
        processes = client.own_processes()
        used = cpu_seconds(processes)
        seconds = client.time("idle", seconds=IDLE_SECONDS)
        idle = Figure(kernel, [100 * (cpu_seconds(processes) - used) / seconds], "percent")
        yield Row(f"{count} live sessions: client CPU when idle", idle, under=IDLE_PERCENT)
        client.close()


def kill(stage: Stage) -> Iterator[Row]:
    count = stage.size(20, 4)
    stray = "import subprocess; subprocess.run('setsid sleep 60 &', shell=True)"
    for kernel in (STOCK, BUNDLED):
        client = stage.cellkeep(kernel)
        client.ask("start_many", count=count, at_once=count)
        client.ask("run_each", codes=[stray] * count)
        check_each(client, count)
        left = client.descendants()
        strays = sum(is_alive(each) and each.name() == "sleep" for each in left)
        expect(client, "the number of detached grandchildren", strays, count)
        begun = time.perf_counter()
        client.process.kill()
        while left and time.perf_counter() - begun < LEFTOVER_SECONDS:
            time.sleep(0.005)
            left = list(filter(is_alive, left))
        seconds = Figure(kernel, [time.perf_counter() - begun])
        expect(client, "what is left", left, [])
        yield Row(f"{count} sessions gone after SIGKILL of their client", seconds, under=3)
